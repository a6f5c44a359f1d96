// What tests/ci can't arrange through a real runner.

#include "job_fixture.hpp"

namespace cordon::lab {
namespace {

class GitHubShell : public EachCaller {
 protected:
  Result step(const Args& flags, const std::string& script, const std::string& cwd = {}) {
    Options options{.env = {{"GITHUB_WORKSPACE", workspace()}}, .cwd = cwd};
    options.env.insert(runners_own_.begin(), runners_own_.end());
    for (const char* name : {"GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_ARTIFACTS"}) {
      options.env[name] = write_file(runner_files_ + '/' + name, "");
    }
    // The shell stays, as the parent whose environment is the runner's.
    return run(Args{"sh", "-c", declared_ + " cordon github-step \"$@\"; exit", "runner"} + flags +
                   Args{write_file(temp_ + "/script", script, 0600)},
               options);
  }

  const std::string temp_ = scratch() + "/temp";
  const std::string runner_files_ = temp_ + "/commands";
  std::map<std::string, std::string> runners_own_ = {{"RUNNER_TEMP", temp_}};
  std::string declared_;  ///< The step's variables, as a shell sets them.
};
LAB_FOR_EACH_CALLER(GitHubShell);

TEST_P(GitHubShell, TheRunnersFilesStayOutOfReachUnderAGrantedParent) {
  const Result result =
      step({"--rw", temp_}, "cd " + temp_ + "; echo >beside; echo A=1 >commands/GITHUB_ENV");
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_TRUE(exists(temp_ + "/beside"));
  EXPECT_EQ(read_file(runner_files_ + "/GITHUB_ENV"), "");
}

TEST_P(GitHubShell, AnOutputIsNotReadThroughALinkOrFromAFifo) {
  const std::string outside = write_file(scratch() + "/outside", "name=outside\n");
  const auto handed_over = [&](const std::string& script) {
    EXPECT_EQ(step({"--output", "name"}, "rm $GITHUB_OUTPUT; " + script + " $GITHUB_OUTPUT").status,
              0);
    return read_file(runner_files_ + "/GITHUB_OUTPUT");
  };
  EXPECT_CONTAINS(handed_over("echo name=mine >"), "\nmine\n");
  EXPECT_EQ(handed_over("ln -s " + outside), "");
  EXPECT_EQ(handed_over("mkfifo"), "");
}

TEST_P(GitHubShell, AWorkingDirectoryThatIsALinkGrantsNothing) {
  write_file("sub/file", "inside");
  write_file(scratch() + "/outside/file", "outside");
  must("ln -s ../outside link");
  const Args flags = {"--ceiling", write_file(scratch() + "/ceiling.json", "{}")};
  EXPECT_EQ(step(flags, "cat file", path("sub")).out, "inside\n");
  const Result result = step(flags, "cat file", path("link"));
  EXPECT_NE(result.status, 0);
  EXPECT_CONTAINS(result.out, "cannot change directory");
}

TEST_P(GitHubShell, TheStepKnowsItsRunnerAndSeesItsActionAndTools) {
  const std::string action = scratch() + "/_actions/acme/tools/v1";
  write_file(action + "/lib", "lib\n");
  write_file(scratch() + "/_actions/acme/other/v1/lib", "other\n");
  write_file(scratch() + "/cache/tool", "tool\n");
  runners_own_.insert({{"GITHUB_ACTIONS", "true"},
                       {"RUNNER_TOOL_CACHE", scratch() + "/cache"},
                       {"RUNNER_TOKEN", "hidden"}});
  declared_ = "GITHUB_ACTION_PATH=" + make_dir(action + "/sub") +
              " GITHUB_ARTIFACTS_LIST=" + write_file(runner_files_ + "/list", "list\n");
  const Result result = step({}, R"(echo $GITHUB_ACTIONS$RUNNER_TOKEN
      cd $GITHUB_ACTION_PATH; cat ../lib $RUNNER_TOOL_CACHE/tool $GITHUB_ARTIFACTS_LIST $GITHUB_ENV
      for try in 'cat ../../../other/v1/lib' 'touch x' "touch $RUNNER_TOOL_CACHE/x"; do
        if $try 2>/dev/null; then echo $try; fi
      done)");
  EXPECT_EQ(result.out, "true\nlib\ntool\nlist\n") << result;

  must("ln -s " + action + " local");
  declared_ = "GITHUB_ACTION_PATH=" + workspace() + "/./local";
  EXPECT_CONTAINS(step({}, "cat $GITHUB_ACTION_PATH/lib").out, "No such file");
}

TEST_P(GitHubShell, NpmUsesTheRegistryThatSetupNodeChose) {
  declared_ =
      "NODE_AUTH_TOKEN=declared NPM_CONFIG_USERCONFIG=" +
      write_file(temp_ + "/.npmrc",
                 "//a.test/:_authToken=${NODE_AUTH_TOKEN}\n//b.test/"
                 ":_authToken=literal\n//c.test/:_authToken=${UNSET}\nregistry=http://a.test/") +
      " KUBECONFIG=" + write_file(temp_ + "/kubeconfig", "cluster-key");
  const Result result =
      step({"--allow", "a.test"},
           "cat $RUNNER_TEMP/.npmrc; npm ping >/dev/null 2>&1 || :; cat $KUBECONFIG");
  ASSERT_FALSE(requests().empty()) << result;
  EXPECT_EQ(requests().front().headers["authorization"], "Bearer declared");
  EXPECT_CONTAINS(result.out, "registry=http://a.test/");
  EXPECT_LACKS(result.out, "literal");
  EXPECT_LACKS(result.out, "UNSET");
  EXPECT_LACKS(result.out, "cluster-key");
  EXPECT_CONTAINS(result.out,
                  "$KUBECONFIG names a file that is out of view; if the step needs it, add --ro " +
                      temp_ + "/kubeconfig");
  EXPECT_EQ(step({"--ro", temp_ + "/kubeconfig"}, "cat $KUBECONFIG").out, "cluster-key\n");
}

TEST_P(GitHubShell, ArtifactsAreHandedOverOnlyOnRequestAndOnlyFromTheWorkspace) {
  const std::string outside = write_file(scratch() + "/outside", "");
  const std::string image = "reg.test/app@sha256:" + std::string(64, 'a');
  const std::string script =
      "touch built; printf '# c\\n built\\n" + image + "' >>$GITHUB_ARTIFACTS";
  const auto handed_over = [&] { return read_file(runner_files_ + "/GITHUB_ARTIFACTS"); };
  EXPECT_CONTAINS(step({}, script).out, "allow it with --artifacts");
  EXPECT_EQ(handed_over(), "");
  EXPECT_EQ(step({"--artifacts"}, script).status, 0);
  EXPECT_EQ(handed_over(), "file://" + path("built") + "\noci://" + image + '\n');
  must("ln -s ../outside link");
  for (const std::string& name :
       {outside, "FILE://" + outside, std::string("link"), std::string(".")}) {
    EXPECT_EQ(step({"--artifacts"}, "echo " + name + " >$GITHUB_ARTIFACTS").status, 125) << name;
    EXPECT_EQ(handed_over(), "");
  }
}

TEST_P(GitHubShell, AMalformedOutputFailsTheStepAsOnTheRunner) {
  const Result result = step({"--output", "a"}, "printf 'a<<END\\ncut short' >$GITHUB_OUTPUT");
  EXPECT_EQ(result.status, 125);
  EXPECT_CONTAINS(result.out, "no line holds the closing \"END\"");
  EXPECT_EQ(read_file(runner_files_ + "/GITHUB_OUTPUT"), "");
}

TEST_P(GitHubShell, OnlyMasksAndRequestedAnnotationsReachTheRunner) {
  const std::string script = R"(echo ::add-mask::hunter2%0A::add-path::/x; echo hunter2
      echo '::error file=hunter2.c,repo=x::bad hunter2%0A##[group]'; echo ::group::g; echo ::add-path::/y)";
  const std::string masks = "::add-mask::hunter2%0A::add-path::/x\n***\n";
  EXPECT_EQ(step({"--annotations"}, script).out,
            masks + "::error file=***.c::bad ***%0A##\\[group]\n::group::g\n::\\add-path::/y\n");
  EXPECT_EQ(
      step({}, script).out,
      masks +
          "::\\error file=***.c,repo=x::bad ***%0A##\\[group]\n::\\group::g\n::\\add-path::/y\n");
}

using JobMasks = WithJobs<Lab>;

TEST_F(JobMasks, AnAddedMaskHoldsInLaterStepsAndInTheReports) {
  write_file("value", "Hunter2x");
  const Result result = job(steps(R"x(
      {"run": "echo ::add-mask::$(cat value); cat value; ! curl -s $(cat value).test"},
      {"run": "cat value >&2; false"})x"),
                            {"--junit", "junit.xml", "--summary", "summary.md"});
  EXPECT_EQ(result.out, "***\n") << result;
  EXPECT_EQ(report()["steps"][0]["refused"][0]["destination"], "***.test");
  EXPECT_LACKS(
      result.err + read_file("report.json") + read_file("junit.xml") + read_file("summary.md"),
      "unter2x");
}

TEST_F(JobMasks, WhatCannotBeMaskedIsNotShown) {
  const auto masking = [&](const std::string& count) {
    const std::string echo = "echo v" + count;
    return job(steps(R"({"continueOnError": true, "run": "seq -f ::add-mask::v%04g )" + count +
                     "; " + echo + R"("}, {"always": true, "run": ")" + echo + R"("})"));
  };
  EXPECT_EQ(masking("1000").out, "***\n***\n");
  const Result result = masking("1001");
  EXPECT_EQ(result.out, "");
  EXPECT_EQ(result.status, 125);
  EXPECT_CONTAINS(result.err, "the rest of the job's output is withheld");
}

TEST_F(JobMasks, AMaskOnOneStreamHoldsForTheOther) {
  const Result result = job(steps(R"({"run": "for i in $(seq 400); do )"
                                  R"(echo ::add-mask::hidden-a$i. >&2; echo hidden-a$i.; )"
                                  R"(echo ::add-mask::hidden-b$i.; echo hidden-b$i. >&2; done"})"));
  EXPECT_LACKS(result.out + result.err, "hidden");
  EXPECT_EQ(lines_of(result.out), Args(400, "***"));
  EXPECT_EQ(std::ranges::count(lines_of(result.err), "***"), 400);
}

TEST_F(JobMasks, OutputIsNotHeldBackWhileTheOtherStreamIsSilent) {
  Process running = spawn_job(steps(R"({"run": "echo one; echo two >&2; sleep 600"})"));
  EXPECT_TRUE(running.wait_for_out("one\n"));
  EXPECT_TRUE(running.wait_for_err("two\n"));
}

using RunnerAsRoot = RootLab;

TEST_F(RunnerAsRoot, GitLabsStagesRunWithoutAHomeAndAsAnotherUser) {
  const Options service{
      .env = {
          {"HOME", std::nullopt},
          {"JOB_RESPONSE_FILE",
           write_file(
               scratch() + "/response.json",
               R"({"id": 1, "job_info": {"project_id": 2}, "git_info": {"repo_url": "http://git.private.test/p.git"}})")}}};
  for (const Args& flags : {Args{}, Args{"--user", "4242:4242"}}) {
    const auto call = [&](const Args& words) {
      return cordon(Args{"gitlab-driver"} + flags + words, service);
    };
    const auto stage = [&](const std::string& name, const std::string& script) {
      must("rm -f ../script");
      return call({"run", write_file(scratch() + "/script", script, 0700), name});
    };
    const std::string builds = nlohmann::json::parse(call({"config"}).out).at("builds_dir");
    EXPECT_TRUE(builds.starts_with(home() + "/.local/state/cordon/")) << builds;
    ASSERT_EQ(call({"prepare"}).status, 0);
    const Result built =
        stage("build_script", "id -u >made && cat made && ! curl -s git.private.test");
    EXPECT_EQ(built.out, flags.empty() ? "1000\n" : "4242\n") << built;
    EXPECT_EQ(built.status, 0);
    EXPECT_EQ(stage("step_release", "curl -sS git.private.test").out,
              "hello from git.private.test\n");
    EXPECT_EQ(call({"cleanup"}).status, 0);
    EXPECT_FALSE(exists(builds));
  }
}

TEST_F(RunnerAsRoot, AGitHubStepRunsAsAnotherUser) {
  const std::string output = write_file(scratch() + "/files/output", "");
  const Result result =
      cordon({"github-step", "--user", "4242:4242", "--output", "id",
              write_file(scratch() + "/script", "echo id=$(id -u) >$GITHUB_OUTPUT", 0600)},
             {.env = {{"GITHUB_OUTPUT", output}}});
  EXPECT_CONTAINS(read_file(output), "\n4242\n") << result;
}

}  // namespace
}  // namespace cordon::lab
