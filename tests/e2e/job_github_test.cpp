// What tests/ci can't arrange through a real runner.

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

class GitHubShell : public EachCaller {
 protected:
  Result step(const Args& flags, const std::string& script, const std::string& cwd = {}) {
    Options options{.env = {{"GITHUB_WORKSPACE", workspace()}}, .cwd = cwd};
    for (const char* name : {"GITHUB_ENV", "GITHUB_OUTPUT"}) {
      options.env[name] = write_file(runner_files_ + '/' + name, "");
    }
    // The shell stays, as the parent whose environment is the runner's.
    return run(Args{"sh", "-c", "cordon github-step \"$@\"; exit", "runner"} + flags +
                   Args{write_file(temp_ + "/script", script, 0600)},
               options);
  }

  const std::string temp_ = scratch() + "/temp";
  const std::string runner_files_ = temp_ + "/commands";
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
    EXPECT_EQ(step({"--output", "name"}, script + " $GITHUB_OUTPUT").status, 0);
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

}  // namespace
}  // namespace cordon::lab
