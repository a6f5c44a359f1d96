#include <gtest/gtest.h>

#include <random>

#include "inspector/base64.hpp"
#include "inspector/body_filter.hpp"

namespace cordon::inspector {
namespace {

using Kind = BodyFilter::Kind;

const std::string kValue = "sk-abab/ab+sk-abab?9876543210";
const std::string kPlaceholder = "sk-00000000000000000000000000";

Scrubber scrubber_for(const std::string& value) {
  Scrubber scrubber;
  scrubber.add_secret(value, kPlaceholder);
  return scrubber;
}

/// What passes of `body`, which comes in pieces of at most `largest` bytes.
std::string filtered(const Scrubber& scrubber, Kind kind, std::string_view body,
                     std::size_t largest, std::mt19937& random, bool ends = true) {
  BodyFilter filter(kind);
  Buffer from;
  Buffer to;
  while (!body.empty()) {
    const std::string_view piece = body.substr(0, 1 + random() % largest);
    body.remove_prefix(piece.size());
    from.append(piece);
    while (filter.pass(scrubber, from, to, ends && body.empty())) continue;
  }
  return std::string(to.view()) + filter.failure();
}

std::string whole(const std::string& body, Kind kind = Kind::kPlain, bool ends = true) {
  std::mt19937 random(1);
  return filtered(scrubber_for(kValue), kind, body, 1 << 30, random, ends);
}

/// Secrets, their starts and their ends, among bytes that resemble them.
std::string tricky_body(const std::string& value, std::mt19937& random) {
  std::string body;
  for (int part = 0; part < 30; ++part) {
    const std::size_t cut = random() % value.size();
    const std::string choices[] = {value, value.substr(0, cut), value.substr(cut),
                                   to_base64(std::string(random() % 3, 'x') + value),
                                   std::string(random() % 150, "sk-a"[random() % 4])};
    body += choices[random() % std::size(choices)];
  }
  return body;
}

TEST(Scrubbing, DoesNotDependOnHowABodyIsCut) {
  std::mt19937 random(15);
  for (int round = 0; round < 100; ++round) {
    const std::string value = (kValue + kValue + "z" + kValue).substr(0, 2 + random() % 80);
    const Scrubber scrubber = scrubber_for(value);
    const std::string body = tricky_body(value, random);
    const std::string at_once = filtered(scrubber, Kind::kPlain, body, 1 << 30, random);
    ASSERT_EQ(at_once.size(), body.size());
    ASSERT_EQ(value.size() > 3 ? at_once.find(value) : at_once.npos, at_once.npos) << value;
    for (const std::size_t largest : {1, 7, 300}) {
      ASSERT_EQ(filtered(scrubber, Kind::kPlain, body, largest, random), at_once) << value;
    }
  }
}

TEST(Scrubbing, FindsWhatCommonEncodersMakeOfAValue) {
  std::mt19937 random(1);
  const std::pair<const char*, std::string> cases[] = {
      {"key/a+b&c<0123", "key/a%2Bb%26c%3C0123"},
      {"key/a+b&c<0123", "key/a+b&amp;c&lt;0123"},
      {"key/a+b&c<0123", R"(key/a+b\u0026c\u003c0123)"},
      {"key/a+b&c<0123", R"(key/a\u002Bb\u0026c\u003C0123)"},
      {"key-\xc3\xa4-0123", "key-\xc3\x83\xc2\xa4-0123"},
  };
  for (const auto& [value, echo] : cases) {
    const std::string passed = filtered(scrubber_for(value), Kind::kPlain, echo, 3, random);
    EXPECT_TRUE(passed.starts_with("sk-000") && passed.size() == echo.size()) << passed;
  }
}

TEST(Scrubbing, FindsEachSpelling) {
  EXPECT_EQ(whole("<" + kValue + ">"), "<" + kPlaceholder + ">");
  EXPECT_EQ(whole("sk-abab%2Fab%2Bsk-abab%3F9876543210"), kPlaceholder + "xxxxxx");
  EXPECT_EQ(whole("sk-abab\\/ab+sk-abab?9876543210"), kPlaceholder + "x");
  for (const std::string lead : {"", "a", "ab"}) {
    const std::string decoded = from_base64(whole(to_base64(lead + kValue + "tail")));
    EXPECT_EQ(decoded.substr(0, lead.size() + kValue.size() - 1),
              lead + kPlaceholder.substr(0, kValue.size() - 1));
  }
}

TEST(Scrubbing, HoldsBackOnlyWhatCouldBeginASecret) {
  EXPECT_EQ(whole("data: sk-x\n\n", Kind::kPlain, false), "data: sk-x\n\n");
  EXPECT_EQ(whole("data: sk-ab", Kind::kPlain, false), "data: ");
  EXPECT_EQ(whole("data: sk-ab"), "data: sk-ab");
  const std::string message("\0\0\0\0\5sk-ab", 10);
  EXPECT_EQ(whole(message, Kind::kMessages, false), message);
}

TEST(Scrubbing, FollowsAWebSocketsFragmentsHoweverTheyAreCut) {
  const std::string ping = "\x89\x1d";
  const std::string frames =
      "\x01\x0a" + kValue.substr(0, 10) + ping + kValue + "\x80\x13" + kValue.substr(10);
  std::mt19937 random(15);
  for (const std::size_t largest : {1, 5, 1000}) {
    EXPECT_EQ(filtered(scrubber_for(kValue), Kind::kWebSocket, frames, largest, random),
              ping + kPlaceholder + "\x81\x1d" + kPlaceholder);
  }
}

TEST(Scrubbing, PassesNothingThatItCannotSearch) {
  EXPECT_EQ(whole(std::string("\1\0\0\0\1x", 6), Kind::kMessages), "a compressed gRPC message");
  EXPECT_EQ(whole("\xc1\x01x", Kind::kWebSocket),
            "a WebSocket frame that is compressed, masked or malformed");
  EXPECT_EQ(whole(kValue, Kind::kCompressed), "compressed data that is damaged or cut short");
}

}  // namespace
}  // namespace cordon::inspector
