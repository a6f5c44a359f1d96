#include <csignal>

#include "job_fixture.hpp"

namespace cordon::lab {
namespace {

using JobIsolation = WithJobs<EachCaller>;
LAB_FOR_EACH_CALLER(JobIsolation);
using JobAsRoot = WithJobs<RootLab>;
using JobFlow = WithJobs<Lab>;

TEST_P(JobIsolation, EachStepHasItsOwnNetwork) {
  const Result result = job(R"({"policy": {"network": {"allow": ["both.test"]}}, "steps": [
      {"name": "install", "run": "curl -sS http://both.test/1 http://registry.test/2",
       "policy": {"network": {"allow": ["registry.test"]}}},
      {"name": "test", "run": "curl -sS http://both.test/3; ! curl -s http://registry.test/4"}]})");
  EXPECT_EQ(result.status, 0) << result;
  std::string targets;
  for (const Request& request : requests()) targets += request.target;
  EXPECT_EQ(targets, "/1/2/3");
  EXPECT_EQ(report()["steps"][0]["refused"].size(), 0U);
  EXPECT_EQ(report()["steps"][1]["refused"][0]["destination"], "registry.test");
  EXPECT_CONTAINS(lines_of(result.err).rbegin()[2], "registry.test");
}

TEST_P(JobIsolation, StepsShareTheWorkspaceAndCachesButNotHome) {
  write_file(home() + "/.npm/hosts-own", "");
  const std::string file = R"({"caches": ["~/.m2/repository"], "steps": [
      {"run": "find ~ -name 'f*' -o -name hosts-own; touch f ~/.npm/f ~/.cache/f ~/.m2/repository/f ~/.m2/f ~/f /tmp/f"},
      {"run": "ls f; cd; find . /tmp -name f | sort"}]})";
  for (int run = 0; run < 2; ++run) {
    const Result result = job(file);
    EXPECT_EQ(result.out, "f\n./.cache/f\n./.m2/repository/f\n./.npm/f\n") << result;
  }
  EXPECT_EQ(list_dir(home() + "/.npm"), Args{"hosts-own"});
  EXPECT_EQ(list_dir("/tmp"), Args{});
}

TEST_P(JobIsolation, AHostileCacheIsRemovedAndItsLinksAreNotFollowed) {
  write_file("kept/file", "");
  write_file("spoil.py", R"(import os
kept = os.path.abspath("kept")
os.chdir(os.path.expanduser("~/.cache"))
os.symlink(kept, "link")
for _ in range(200):
    os.mkdir("d" * 99)
    inner = os.open("d" * 99, os.O_RDONLY)
    os.chmod(".", 0)
    os.fchdir(inner)
    os.close(inner)
)");
  write_file("ci.json", steps(R"({"run": ["python3", "spoil.py"]})"));
  const Result result = sh("ulimit -n 150; cordon job ci.json");
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(list_dir("/tmp"), Args{});
  EXPECT_TRUE(exists("kept/file"));
}

TEST_P(JobIsolation, AStepCannotSwapACacheForALink) {
  write_file(scratch() + "/outside/file", "");
  write_file("swap", "for cache in tmp/*/* tmp/*; do rm -r $cache; ln -s " + scratch() +
                         "/outside $cache; done; :");
  const Result result = job(steps(R"({"run": "touch ~/.npm/mine; sh swap"}, {"run": "ls ~/.npm"})"),
                            {}, {.env = {{"TMPDIR", make_dir("tmp")}}});
  EXPECT_EQ(result.out, "mine\n") << result;
}

TEST_P(JobIsolation, ASecretReachesOnlyItsOwnStep) {
  write_file("look", "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline report.json >$1 2>&1 || true");
  const Result result = job(
      steps(R"(
      {"run": "sh look before", "policy": {"env": {"all": true}}},
      {"run": "sh look own", "secrets": ["DEPLOY"], "policy": {"env": {"pass": ["DEPLOY_B"]}}},
      {"run": "sh look after", "policy": {"env": {"pass": ["DEP*"]}}})"),
      {},
      {.env = {
           {"DEPLOY", "listed-value"}, {"DEPLOY_B", "passed-value"}, {"DEPTH", "plain-value"}}});
  EXPECT_EQ(result.status, 0) << result;
  for (const char* secret : {"listed-value", "passed-value"}) {
    EXPECT_CONTAINS(read_file("own"), secret);
    EXPECT_LACKS(read_file("before") + read_file("after"), secret);
  }
  EXPECT_CONTAINS(read_file("before"), "plain-value");
  EXPECT_CONTAINS(read_file("after"), "plain-value");
}

TEST_P(JobIsolation, NoStepCanForgeAReport) {
  make_dir("out");
  const Result result = job(steps(R"(
      {"run": "for f in report.json out/junit.xml out/summary.md; do echo forged >$f || rm -f $f || :; done; mv out gone || :; echo mine >out/other; echo reopened >/dev/stderr"})"),
                            {"--junit", "out/junit.xml", "--summary", "out/summary.md"});
  EXPECT_EQ(statuses(), "passed") << result;
  EXPECT_CONTAINS(result.err, "reopened\n");
  EXPECT_EQ(read_file("out/other"), "mine\n");
  EXPECT_TRUE(read_file("out/junit.xml").starts_with("<?xml"));
  EXPECT_TRUE(read_file("out/summary.md").starts_with("### cordon"));
}

TEST_P(JobIsolation, AStepCannotTurnALaterStepsDirectoryIntoALink) {
  write_file(scratch() + "/outside/file", "outside");
  write_file("sub/file", "inside");
  const std::string later =
      R"({"run": "cat file", "policy": {"filesystem": {"directory": "sub"}}})";
  EXPECT_EQ(job(steps(later)).out, "inside\n");
  const Result result = job(steps(R"({"run": "rm -r sub; ln -s ../outside sub"}, )" + later));
  EXPECT_EQ(statuses(), "passed failed") << result;
  EXPECT_EQ(result.out, "");
}

TEST_F(JobFlow, AJobFileCannotKeepTheJobsOwnDescriptors) {
  const auto keeping = [&](int fd, const std::string& flags) {
    write_file("ci.json", steps(R"({"run": "echo ran", "policy": {"keepFds": [)" +
                                std::to_string(fd) + "]}}"));
    return sh("cordon job " + flags + " ci.json 3>three").out;
  };
  EXPECT_EQ(keeping(3, ""), "ran\n");
  EXPECT_EQ(keeping(3, "--report /dev/fd/3"), "");
  for (int fd = 4; fd < 16; ++fd) EXPECT_EQ(keeping(fd, "--report report.json"), "") << fd;
}

TEST_F(JobAsRoot, CachesWorkUnderAnotherUser) {
  const Result result = job(steps(R"({"run": "echo kept >~/.cache/f"}, {"run": "cat ~/.cache/f"})"),
                            {"--user", "4242", "--workspace", "none"});
  EXPECT_EQ(result.out, "kept\n") << result;
}

TEST_F(JobFlow, TheFirstFailureStopsTheJobAndGivesItsExitCode) {
  const Result result = job(steps(R"(
      {"run": "echo 1; exit 3", "continueOnError": true},
      {"run": "echo 2; sh -c 'exit 7'; echo unreached"},
      {"run": "echo 3"},
      {"run": "echo 4; exit 9", "always": true})"));
  EXPECT_EQ(result.status, 7) << result;
  EXPECT_EQ(result.out, "1\n2\n4\n");
  EXPECT_EQ(statuses(), "tolerated failed skipped failed");
  EXPECT_EQ(report()["steps"][1]["report"]["exitCode"], 7);
}

TEST_F(JobFlow, ContinueOnErrorDoesNotExcuseASandboxThatCannotStart) {
  const Result result = job(steps(R"({"run": ["no-such-program"], "continueOnError": true},
      {"run": "true", "continueOnError": true,
       "policy": {"network": {"publish": ["missing.test:9000:80"]}}}, {"run": "true"})"));
  EXPECT_EQ(result.status, 125) << result;
  EXPECT_EQ(statuses(), "tolerated failed skipped");
}

TEST_F(JobFlow, AReportCannotOverwriteTheJobFile) {
  const std::string file = steps(R"({"run": "true"})");
  write_file("ci.json", file);
  for (const std::string flag : {"--report", "--junit", "--summary"}) {
    const Result result = sh("cordon job " + flag + " ./ci.json ci.json");
    EXPECT_EQ(result.status, 125) << result;
    EXPECT_CONTAINS(result.err, flag + " would overwrite the job file");
    EXPECT_EQ(read_file("ci.json"), file);
    EXPECT_EQ(sh("cordon job " + flag + " other ci.json").status, 0);
  }
}

TEST_F(JobFlow, AfterARefusalItSaysHowToWidenOneStep) {
  const std::string file = steps(R"({"run": "curl -s http://a.test/ || true"})");
  EXPECT_CONTAINS(job(file).err, "its policy.network.allow");
  EXPECT_CONTAINS(job(file, {"--ceiling", write_file("c.json", "{}")}).err, "c.json must grant it");
  EXPECT_LACKS(job(file, {"--allow", "a.test"}).err, "policy.network.allow");
  EXPECT_LACKS(job(file, {"--deny", "a.test"}).err, "policy.network.allow");
}

TEST_F(JobFlow, TheManualsJobFileRuns) {
  write_file("package.json", R"({"scripts": {"test": "echo tested with ${NPM_TOKEN:-no token}"}})");
  write_file("package-lock.json", R"({"lockfileVersion": 3, "packages": {"": {}}})");
  const std::string file =
      must("sed -n '/^```json/,/^```/{/^```$/q;/^```/!p}' " + source_dir() + "/docs/ci.md");
  const Result result = job(file, {}, {.env = {{"NPM_TOKEN", "npm_1234"}}});
  EXPECT_EQ(statuses(), "passed passed") << result;
  EXPECT_CONTAINS(result.out, "tested with no token");
}

TEST_F(JobFlow, StepSelectsByName) {
  const std::string file = steps(R"({"name": "a", "run": "echo a"}, {"name": "b", "run": "echo b"},
                                    {"name": "c", "run": "echo c", "always": true})");
  EXPECT_EQ(job(file, {"--step", "b"}).out, "b\n");
  EXPECT_EQ(job(file, {"--step", "c", "--step", "a"}).out, "a\nc\n");
  const Result unknown = job(file, {"--step", "d"});
  EXPECT_EQ(unknown.status, 125);
  EXPECT_CONTAINS(unknown.err, "it has a, b, c");
}

TEST_F(JobFlow, EachStepHasItsOwnTimeOut) {
  const Result result = job(steps(R"({"run": "sleep 0.3"},
      {"run": "sleep 600", "policy": {"limits": {"timeout": "0.1s"}}})"));
  EXPECT_EQ(result.status, 124) << result;
  EXPECT_EQ(statuses(), "passed failed");
  EXPECT_CONTAINS(result.err, "failed (timed out)");
}

TEST_F(JobFlow, FailOnDeniedIsNotExcusedByTheJobFile) {
  const std::string file = steps(R"(
      {"run": "curl -s http://a.test/ || true", "continueOnError": true}, {"run": "true"})");
  EXPECT_EQ(job(file).status, 0);
  EXPECT_EQ(job(file, {"--fail-on-denied", "--allow", "a.test"}).status, 0);
  const Result result = job(file, {"--fail-on-denied"});
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_EQ(statuses(), "failed skipped");
}

TEST_F(JobFlow, ADenialIsExpectedOnlyIfWhoeverBoundsTheJobDeniesIt) {
  const auto trying = [&](const std::string& url, const std::string& deny, const Args& flags = {}) {
    return job(steps(R"({"run": "curl -s )" + url + R"( || :", "expectDenied": ["a.test", ")" +
                     kPublic + R"("], "policy": {"network": {"deny": [)" + deny + "]}}}"),
               Args{"--fail-on-denied"} + flags);
  };
  const std::string both = R"("*.test", ")" + kPublic + '"';
  EXPECT_EQ(trying("a.test " + kPublic, both).status, 0);
  EXPECT_EQ(report()["steps"][0]["refused"].size(), 2U);
  EXPECT_TRUE(arrivals().empty());
  EXPECT_EQ(trying("a.test b.test", both).status, 1);
  EXPECT_CONTAINS(trying("a.test", "").err, "covered by no deny rule");

  const Args ceiling = {"--ceiling", write_file(scratch() + "/c.json", "{}")};
  const Result refused = trying("a.test", both, ceiling);
  EXPECT_EQ(refused.status, 125);
  EXPECT_CONTAINS(refused.err, "add one to the ceiling");
  write_file(ceiling[1], R"({"network": {"deny": [)" + both + "]}}");
  EXPECT_EQ(trying("a.test", "", ceiling).status, 0);
}

TEST_F(JobFlow, TheWholeFileIsHeldToTheCeilingBeforeAnyStepRuns) {
  const Args flags = {"--ceiling", write_file(scratch() + "/ceiling.json",
                                              R"({"network": {"allow": ["a.test"]}})")};
  const auto ending_with = [](const std::string& keys) {
    return steps(R"({"run": "echo ran"}, {"name": "last", "run": "true", )" + keys + "}");
  };
  EXPECT_EQ(job(ending_with(R"("policy": {"network": {"allow": ["a.test"]}})"), flags).out,
            "ran\n");
  for (const auto& [keys, named] : std::map<std::string, std::string>{
           {R"("policy": {"network": {"allow": ["b.test"]}})", "b.test"},
           {R"("secrets": ["DEPLOY"])", "DEPLOY"}}) {
    const Result result = job(ending_with(keys), flags);
    EXPECT_EQ(result.status, 125) << result;
    EXPECT_EQ(result.out, "");
    EXPECT_CONTAINS(result.err, "step \"last\"");
    EXPECT_CONTAINS(report()["error"].get<std::string>(), named);
  }
}

TEST_F(JobFlow, CancellingEndsTheStepAndStillReports) {
  for (const int signal : {SIGINT, SIGTERM}) {
    Process running = spawn_job(steps(R"(
        {"run": "trap 'echo tidied; exit' TERM; echo ready; sleep 600 & wait"},
        {"run": "echo next"}, {"run": "echo always", "always": true})"),
                                {"--junit", "junit.xml"});
    ASSERT_TRUE(running.wait_for_out("ready"));
    running.signal(signal);
    const Result result = running.wait();
    EXPECT_EQ(result.status, 128 + signal) << result;
    EXPECT_EQ(result.out, "ready\ntidied\nalways\n");
    EXPECT_EQ(statuses(), "cancelled skipped passed");
    EXPECT_CONTAINS(read_file("junit.xml"), "<error message=\"cancelled\"");
  }
}

TEST_F(JobFlow, AStepThatIgnoresCancellationIsKilled) {
  const std::string file = steps(R"(
      {"run": "trap 'echo ignored' TERM; echo ready; while :; do sleep 600 & wait || :; done"},
      {"run": "true", "always": true})");
  for (const bool twice : {false, true}) {
    Process running = spawn_job(file);
    ASSERT_TRUE(running.wait_for_out("ready"));
    running.signal(SIGTERM);
    ASSERT_TRUE(running.wait_for_out("ignored"));
    if (twice) running.signal(SIGTERM);
    EXPECT_EQ(running.wait().status, 128 + SIGTERM);
    EXPECT_EQ(statuses(), twice ? "cancelled skipped" : "cancelled passed");
  }
}

TEST_F(JobFlow, AKilledJobLeavesNoProcessAndTheNextRemovesItsCaches) {
  Process running = spawn_job(steps(R"({"run": "touch ~/.npm/f; echo ready; sleep 600"})"));
  ASSERT_TRUE(running.wait_for_out("ready"));
  const std::string trivial = steps(R"({"run": "true"})");
  EXPECT_EQ(job(trivial).status, 0);
  EXPECT_EQ(list_dir("/tmp").size(), 1U) << "a running job's caches are left alone";
  running.signal(SIGKILL);
  running.wait();
  EXPECT_TRUE(survivors().empty());
  EXPECT_EQ(job(trivial).status, 0);
  EXPECT_EQ(list_dir("/tmp"), Args{});
}

}  // namespace
}  // namespace cordon::lab
