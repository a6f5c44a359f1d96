#include "cordon/control/message.hpp"

#include <gtest/gtest.h>

#include <random>
#include <string>

#include "cordon/control/exec_request.hpp"

namespace cordon::control {
namespace {

std::string refusal_of(const std::string& text) {
  try {
    ExecRequest::from(parse_request({Channel::kMessage, text}));
    return "";
  } catch (const Refusal& refusal) {
    return refusal.what();
  }
}

TEST(ExecRequest, ARefusalNamesWhatIsWrong) {
  const struct {
    std::string fields;
    const char* says;
  } cases[] = {
      {R"("command": "ls")", "\"command\" takes a list"},
      {R"("command": [{"hex": "f"}])", "\"command\" takes text"},
      {R"("command": [{"hex": "00"}])", "without a NUL"},
      {R"("env": {"A=B": "c"})", "\"A=B\" can't be the name"},
      {R"("env": {"A": 1})", "\"A\" takes text"},
      {R"("timeoutMs": 1.5)", "\"timeoutMs\" takes a whole number"},
      {R"("timeoutMs": 18446744073709551615)", "\"timeoutMs\" takes a whole number"},
      {R"("stdin": "stdout")", "\"stdin\" takes"},
      {R"("stdout": "descriptor")", "\"stdout\" takes"},
      {R"("stdout": "terminal")", "need each other"},
      {R"("terminal": {"rows": 65536})", "\"rows\" takes"},
      {R"("a": )" + std::string(16, '[') + std::string(16, ']'), "may nest 16 deep"},
  };
  const std::string start = R"({"version": 1, "request": "exec", "command": ["true"], )";
  for (const auto& [fields, says] : cases) {
    const std::string refusal = refusal_of(start + fields + "}");
    EXPECT_NE(refusal.find(says), std::string::npos) << fields << ": " << refusal;
  }
  EXPECT_EQ(refusal_of(start + R"("cwd": null, "a": "\")" + std::string(40, '[') + "\"}"), "");
}

TEST(Message, AnyBytesButNulComeBackTheSame) {
  std::mt19937 random(1);  // NOLINT: the cases must repeat
  for (int round = 0; round < 500; ++round) {
    std::string bytes(random() % 12, 'x');
    for (char& byte : bytes) byte = static_cast<char>(1 + random() % (round % 2 == 0 ? 127 : 255));
    EXPECT_EQ(string_at(parse_message(text_of({{"key", from_bytes(bytes)}})), "key"), bytes);
  }
}

TEST(FrameReader, RefusesALongFrameByItsHeader) {
  FrameReader reader;
  reader.add(encode(Channel::kStdin, "four") + encode(Channel::kStdin, "five!").substr(0, 5));
  EXPECT_EQ(reader.next(4), (Frame{Channel::kStdin, "four"}));
  EXPECT_THROW(reader.next(4), Refusal);
}

}  // namespace
}  // namespace cordon::control
