#include "draft/patch_text.hpp"

#include <gtest/gtest.h>

#include <random>
#include <string>

#include "cordon/sys/split.hpp"

namespace cordon::draft {
namespace {

TEST(PatchText, Hunks) {
  const struct {
    const char* why;
    const char* before;
    const char* after;
    const char* hunks;
  } cases[] = {
      {"no change", "a\n", "a\n", ""},
      {"a new file", "", "a\n", "@@ -0,0 +1 @@\n+a\n"},
      {"an emptied file", "a\nb\n", "", "@@ -1,2 +0,0 @@\n-a\n-b\n"},
      {"a line end is added", "a", "a\n", "@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n"},
      {"six lines between edits join them", "a\n1\n2\n3\n4\n5\n6\nb\n", "1\n2\n3\n4\n5\n6\n",
       "@@ -1,8 +1,6 @@\n-a\n 1\n 2\n 3\n 4\n 5\n 6\n-b\n"},
      {"seven part them", "a\n1\n2\n3\n4\n5\n6\n7\nb\n", "1\n2\n3\n4\n5\n6\n7\n",
       "@@ -1,4 +1,3 @@\n-a\n 1\n 2\n 3\n@@ -6,4 +5,3 @@\n 5\n 6\n 7\n-b\n"},
  };
  for (const auto& [why, before, after, hunks] : cases)
    EXPECT_EQ(text_hunks(before, after), hunks) << why;
}

TEST(PatchText, ABlobHasGitsName) {
  EXPECT_EQ(blob_name(""), "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391");
}

std::string patched(const std::string& before, const std::string& hunks) {
  const std::vector<std::string_view> lines = sys::split(before, '\n');
  std::string after;
  std::size_t at = 0;
  const auto keep_until = [&](std::size_t end) {
    while (at < end) after.append(lines.at(at++)) += '\n';
  };
  for (const std::string_view line : sys::split(hunks, '\n')) {
    if (line.starts_with('@')) {
      keep_until(std::max(std::stoul(std::string(line.substr(4))), 1UL) - 1);
      continue;
    }
    if (line[0] != '+' && lines.at(at++) != line.substr(1)) return "a hunk doesn't fit";
    if (line[0] != '-') after.append(line.substr(1)) += '\n';
  }
  keep_until(lines.size());
  return after;
}

// The largest pair makes the library give up on the shortest script, and go on in pieces.
TEST(PatchText, RandomTextsArePatchedIntoEachOther) {
  std::minstd_rand random(1);
  const auto text = [&](std::size_t lines, unsigned kinds) {
    std::string made;
    while (lines-- > 0) made += std::to_string(random() % kinds) + '\n';
    return made;
  };
  for (int round = 0; round <= 300; ++round) {
    const bool large = round == 300;
    const unsigned kinds = large ? 500 : 2 + random() % 20;
    const std::string before = text(large ? 3000 : random() % 40, kinds);
    const std::string after = text(large ? 2500 : random() % 40, kinds);
    ASSERT_EQ(patched(before, text_hunks(before, after)), after) << round;
  }
}

}  // namespace
}  // namespace cordon::draft
