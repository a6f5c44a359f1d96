#include <nlohmann/json.hpp>

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

using CommandLine = Lab;

TEST_F(CommandLine, AMistakeExits125WithTheMendAndStartsNothing) {
  const std::pair<Args, std::string> cases[] = {
      {{"--alow", "a.test"}, "the nearest is --allow"},
      {{"--allow", "10.0.0.5"}, "--allow-private"},
      {{"--net", "open"}, "--net: \"open\" is not valid; use allowlist, public, none or host"},
      {{"--net", "host", "--deny", "a.test"}, "--deny a.test would have no effect with --net host"},
      {{"--memory", "lots"}, "lots"},
      {{"--memory", "512"}, "did you mean 512m?"},
      {{"--publish-from", "10.9.0.1/24"}, "host bits past the prefix length, so write 10.9.0.0/24"},
      {{"--profile", "node"}, "no profile is called \"node\"; use agent, "},
      {{"--user", "0"}, "--user: \"0\" is not valid"},
      {{"--keep-fd", "3", "--report", "r.json"}, "--keep-fd 3: that descriptor is not open"},
      {{"--lifeline", "9"}, "--lifeline 9: that descriptor is not open"},
      {{"-C", "missing"}, "cannot work in -C missing"},
      {{"--profile", "nmp"}, "the nearest is \"npm\""},
      {{"--profile", "none.json"}, "cannot read the profile none.json"},
      {{"--report", "out", "--events", "./out"}, "the same file"},
      {{"-q", "-v"}, "keep one"},
      {{"--net", "\x1b[2J\nx"}, "\\x1b[2J\\x0ax"},
  };
  for (const auto& [flags, message] : cases) {
    const Result result = sandboxed(flags, "touch ran");
    EXPECT_EQ(result.status, 125) << result;
    EXPECT_CONTAINS(result.err, message);
    EXPECT_TRUE(result.err.starts_with("cordon: ") && lines_of(result.err).size() == 1) << result;
    EXPECT_FALSE(exists("ran"));
  }
  EXPECT_EQ(sandboxed({}, "touch ran").status, 0);
  EXPECT_TRUE(exists("ran"));
}

TEST_F(CommandLine, ProfileTakesSeveralNamesAndPointsToAFileOfTheName) {
  const Result both =
      cordon({"explain", "--profile", "npm,github", "registry.npmjs.org:443", "github.com:443"});
  EXPECT_EQ(both.status, 0) << both;
  ASSERT_EQ(sandboxed({}, "echo {} > p.json").status, 0);
  EXPECT_CONTAINS(sandboxed({"--profile", "p"}, "true").err, "write p.json");
  EXPECT_CONTAINS(sandboxed({"--profile", "npm,p.json"}, "true").err, "a --profile of its own");
}

TEST_F(CommandLine, LearnNamesItsNetworkAndTheFlagsToKeep) {
  EXPECT_CONTAINS(cordon({"learn", "--help"}).out, "Always public while learning");
  EXPECT_CONTAINS(cordon({"learn", "--out", "o.json", "--profile", "npm", "true"}).err,
                  "--profile o.json, keeping this run's own --profile as well");
}

TEST_F(CommandLine, TheHintsLeadToAPrivateHostOnAnOddPort) {
  set_address("db.internal", kPrivate);
  const std::string script = "curl -s http://db.internal:8080/ http://private.test:8080/";
  const Result refused = sandboxed({}, script);
  EXPECT_CONTAINS(refused.err, "allow it with --allow-private db.internal\n");
  const Result closer =
      sandboxed({"--allow-private", "db.internal", "--allow", "private.test:8080"}, script);
  EXPECT_CONTAINS(closer.err, "allow it with --allow-private db.internal:8080\n");
  EXPECT_CONTAINS(closer.err, "allow it with --allow-private private.test:8080\n");
  EXPECT_TRUE(arrivals().empty());
  EXPECT_EQ(sandboxed({"--allow-private", "db.internal:8080,private.test:8080"}, script).out,
            "hello from db.internal\nhello from private.test\n");
}

TEST_F(CommandLine, NoCommandIsAUsageError) {
  for (const Args& args : {Args{}, Args{"run"}, Args{"run", "--"}, Args{"curl", "a.test"}}) {
    const Result result = cordon(args);
    EXPECT_EQ(result.status, 125) << result;
    EXPECT_CONTAINS(result.err, "cordon run ");
    EXPECT_EQ(result.out, "");
  }
}

TEST_F(CommandLine, FlagsAfterTheCommandsNameAreTheCommands) {
  const Result result = cordon({"run", "-q", "printf", "%s|", "-q", "--help", "--", "", "--net=x"});
  EXPECT_EQ(result.out, "-q|--help|--||--net=x|") << result;
}

TEST_F(CommandLine, HelpAndVersionGoToStandardOutput) {
  EXPECT_EQ(cordon({"--version"}).out, "cordon " CORDON_VERSION "\n");
  const Result help = cordon({"run", "--help"}, {.env = {{"TERM", "xterm"}}});
  EXPECT_EQ(help.status, 0);
  EXPECT_CONTAINS(help.out, "-a, --allow RULE");
  EXPECT_LACKS(help.out, "\x1b");
  EXPECT_EQ(cordon({"help", "run"}).out, help.out);
}

TEST_F(CommandLine, ColourNeedsATerminalAndHonoursNoColor) {
  const std::string on_terminal = "TERM=xterm script -qec 'cordon --help' /dev/null";
  EXPECT_CONTAINS(must(on_terminal), "\x1b[1mExamples:");
  EXPECT_LACKS(must("NO_COLOR=1 " + on_terminal), "\x1b");
}

TEST_F(CommandLine, AnInvalidPolicyStillGetsItsReport) {
  write_file("ceiling.json", "{}");
  for (const Args& flags :
       {Args{"--net", "open"}, Args{"--ceiling", "ceiling.json", "-a", "a.test"}}) {
    write_file("report.json", "stale");
    const Result result = sandboxed(flags + Args{"--report", "report.json"}, "true");
    const auto report = nlohmann::json::parse(read_file("report.json"));
    EXPECT_EQ(report.at("outcome"), "setup-failed");
    EXPECT_EQ(report.at("exitCode"), 125);
    EXPECT_CONTAINS(result.err, report.at("error").get<std::string>());
  }
}

TEST_F(CommandLine, AClosedStreamDoesNotBecomeTheReport) {
  EXPECT_EQ(sh("cordon run --net open --report report.json -- true <&- >&- 2>&-").status, 125);
  must("cordon run -v --events events.jsonl -- true 2>&-");
  ASSERT_FALSE(read_file("events.jsonl").empty());
  for (const std::string& line : lines_of(read_file("events.jsonl"))) {
    EXPECT_TRUE(nlohmann::json::accept(line)) << line;
  }
}

TEST_F(CommandLine, AKeptDescriptorCannotBeTheReport) {
  const Result forged = sh("cordon run --keep-fd 5 --report /dev/fd/5 -- true 5>report.json");
  EXPECT_EQ(forged.status, 125);
  EXPECT_CONTAINS(forged.err, "forge");
  must("cordon run --keep-fd 6 --report /dev/fd/5 -- sh -c 'echo hi >&6' 5>report.json 6>kept");
  EXPECT_EQ(read_file("kept"), "hi\n");
}

TEST_F(CommandLine, PathsInTheSandboxFollowTheDirectoryAndCordonsOwnFilesDoNot) {
  write_file("app/secret", "x");
  write_file("vars", "GREETING=hello\n");
  const Result result =
      sandboxed({"-C", "app", "--hide", "secret", "--env-file", "vars", "--report", "r.json"},
                "pwd; cat secret; echo $GREETING");
  EXPECT_EQ(result.out, path("app") + "\nhello\n") << result;
  EXPECT_TRUE(exists("r.json"));
}

TEST_F(CommandLine, TenThousandRulesAreTaken) {
  Args flags;
  for (int i = 0; i < 10'000; ++i) flags.push_back("--allow=h" + std::to_string(i) + ".test");
  const Result result = sandboxed(flags, "curl -sS http://h9999.test/ http://h10000.test/");
  EXPECT_EQ(result.out, "hello from h9999.test\n") << result.err;
}

TEST_F(CommandLine, TheManPagesRenderWithoutWarnings) {
  for (const std::string page : {"cordon.1", "cordon-profile.5"}) {
    const Result result = run({"groff", "-man", "-Tutf8", "-ww", source_dir() + "/man/" + page});
    EXPECT_EQ(result.err, "");
    EXPECT_CONTAINS(result.out, "ceiling");
  }
}

}  // namespace
}  // namespace cordon::lab
