#include <gtest/gtest.h>

#include "cordon/learn/rules.hpp"

namespace cordon::learn {
namespace {

TEST(ProfileEdit, SortsRulesInAndKeepsEveryOtherByte) {
  const struct {
    const char* why;
    std::string before;
    std::string after;
  } cases[] = {
      {"an empty list", "[]", R"(["a", "b", "y"])"},
      {"around an item", R"(["m"])", R"(["a", "b", "m", "y"])"},
      {"between items", R"(["0", "m", "z"])", R"(["0", "a", "b", "m", "y", "z"])"},
      {"an item to a line", "[\n\t\"m\" // ours\n]",
       "[\n\t\"a\",\n\t\"b\",\n\t\"m\", // ours\n\t\"y\"\n]"},
      {"a comment hides a comma", R"(["0" /* , ] */, "z"])",
       R"(["0" /* , ] */, "a", "b", "y", "z"])"},
      {"an escape sorts as what it means", R"(["\u007a"])", R"(["a", "b", "y", "\u007a"])"},
  };
  const auto profile = [](const std::string& list) {
    return "\xef\xbb\xbf{\"version\": 1, \"netw\\u006frk\": {\"allow\": " + list + "}}";
  };
  for (const auto& c : cases) {
    EXPECT_EQ(with_rules(profile(c.before), "allow", {"a", "b", "y"}), profile(c.after)) << c.why;
  }
}

TEST(ProfileEdit, AddsTheMissingKeysAfterAnyKindOfValue) {
  for (const std::string value : {"1", "true", "\"[\"", "[]", "{}"}) {
    EXPECT_EQ(with_rules("{\"k\": " + value + "}", "allow", {"a"}),
              "{\"k\": " + value + R"(, "network": {"allow": ["a"]}})");
  }
}

}  // namespace
}  // namespace cordon::learn
