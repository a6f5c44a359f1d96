#include "cordon/config/variables.hpp"

#include "fixture.hpp"

namespace cordon::config {
namespace {

TEST(EnvFile, ReadsAsDockerDoes) {
  const Layer layer = parse_env_file(
      "# comment\r\n\r\n  A=1\r\nB=\nC= x = y # z \nD=\"q\"\nE=$A\nPASSED \nA=2\nF=1\nF\n\tLAST=é",
      "vars");
  std::map<std::string, std::string> set;
  for (const auto& [name, variable] : layer.set) set[name] = variable.value;
  EXPECT_EQ(set, decltype(set)({{"A", "2"},
                                {"B", ""},
                                {"C", " x = y # z "},
                                {"D", "\"q\""},
                                {"E", "$A"},
                                {"LAST", "é"}}));
  ASSERT_EQ(layer.pass.size(), 2);
  EXPECT_EQ(layer.pass[0].value, "PASSED");
  EXPECT_EQ(layer.pass[0].origin, "vars:8");
}

TEST(EnvFile, ALineThatDotenvReadsOtherwiseIsPointedOutOnce) {
  EXPECT_TRUE(parse_env_file("A=a#b\nB=it's\nC=\nD=\"\n", "vars").notes.empty());
  for (const std::string line : {"B=\"x\"", "B='x'", "B=x ", "B=x # note"}) {
    const Strings notes = parse_env_file("A=1\n" + line + "\n" + line, "vars").notes;
    ASSERT_EQ(notes.size(), 1) << line;
    EXPECT_TRUE(says(notes[0], "vars:2: as in Docker"));
  }
}

TEST(EnvFile, AMistakeNamesItsLineButNoValue) {
  const std::pair<std::string, std::string> cases[] = {
      {"A=1\nexport B=hunter2", "vars:2: \"export\" is shell syntax"},
      {"A = hunter2", "vars:1: the variable name that starts \"A\" holds a space"},
      {"A: hunter2", "holds a space"},
      {"=hunter2", "has no name"},
      {"A=hunter2\rB=2\r", "carriage return"},
  };
  for (const auto& c : cases) {
    const std::string message = refusal([&] { parse_env_file(c.first, "vars"); });
    EXPECT_TRUE(says(message, c.second));
    EXPECT_FALSE(says(message, "hunter2"));
  }
}

}  // namespace
}  // namespace cordon::config
