#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

using Exec = EachCaller;
LAB_FOR_EACH_CALLER(Exec);

TEST_P(Exec, AShellAndFindStartOnlyWhatIsListed) {
  const std::string script = "find . -maxdepth 0 -exec touch found ';'; touch direct; echo end";
  EXPECT_EQ(sandboxed({"--exec", "sh", "--exec", "find"}, script).out, "end\n");
  EXPECT_TRUE(list_dir().empty());
  sandboxed({"--exec", "sh", "--exec", "find", "--exec", "touch"}, script);
  EXPECT_EQ(list_dir().size(), 2U);
}

TEST_P(Exec, NoRoundaboutWayStartsAnotherProgram) {
  for (const char* way : {"direct", "loader", "memfd", "loader-memfd", "copy:here", "loader:here",
                          "loader:/tmp/copy", "loader:/dev/shm/copy"}) {
    const Args command = {"--", "probe-start-program", way, "/bin/echo", "started"};
    EXPECT_EQ(cordon(Args{"run"} + command).out, "started\n") << way;
    const Result blocked = cordon(Args{"run", "--exec", "probe-start-program"} + command);
    EXPECT_EQ(blocked.out, "") << way;
    EXPECT_LACKS(blocked.err, "cordon: ") << way << ": the probe itself must start";
  }
}

TEST_P(Exec, AFileOnAStandardStreamIsNoWayEither) {
  const std::string command = " -- probe-start-program loader /proc/self/fd/0 started </bin/echo";
  EXPECT_EQ(sh("cordon run" + command).out, "started\n");
  const Result blocked = sh("cordon run --exec probe-start-program" + command);
  EXPECT_EQ(blocked.out, "");
  EXPECT_LACKS(blocked.err, "cordon: ") << "the probe itself must start";
}

TEST_P(Exec, HelpersAmongTheLibrariesDoNotRun) {
  const std::string tool = scratch() + "/tool";
  must("mkdir -p " + tool + "/bin " + tool + "/lib; cd " + tool + "; cp " + probe("start-program") +
       " bin/tool; touch lib/plugin.so; cp /bin/echo lib/helper");
  const Args command = {"--ro",   tool, "--", tool + "/bin/tool", "loader", tool + "/lib/helper",
                        "started"};
  EXPECT_EQ(cordon(Args{"run"} + command).out, "started\n");
  const Result blocked = cordon(Args{"run", "--exec", tool + "/bin/tool"} + command);
  EXPECT_EQ(blocked.out, "");
  EXPECT_CONTAINS(blocked.err, "failed to map segment");
}

TEST_P(Exec, ACompilerAndGitWorkWithTheirHelpersListed) {
  write_file("a.c", "int main() { return 7; }\n");
  const std::string gcc =
      "cordon run --exec gcc --exec as --exec ld --exec $(gcc -print-prog-name=cc1) "
      "--exec $(gcc -print-prog-name=collect2)";
  EXPECT_EQ(sh(gcc + " -- gcc a.c 2>&1 && ./a.out").status, 7);
  const std::string beside = " -- probe-start-program loader $(gcc -print-prog-name=lto-wrapper)";
  EXPECT_CONTAINS(sh("cordon run" + beside).err, "lto-wrapper: fatal error");
  EXPECT_CONTAINS(sh(gcc + " --exec probe-start-program" + beside).err, "failed to map segment");

  const Result git =
      sh("git init -q; cordon run --exec git --exec $(git --exec-path)/git -- "
         "git -c user.name=A -c user.email=a@b.test commit -q --allow-empty -m first");
  EXPECT_EQ(git.status, 0);
  EXPECT_EQ(git.err, "");
}

TEST_P(Exec, AScriptBringsItsInterpreterAndCannotBeOverwritten) {
  write_file("script", "#!/usr/bin/env sh\necho ran\necho changed >script\n", 0755);
  const Result result = cordon({"run", "--exec", "./script", "./script"});
  EXPECT_EQ(result.out, "ran\n") << result;
  EXPECT_CONTAINS(read_file("script"), "echo ran");
  cordon({"run", "./script"});
  EXPECT_EQ(read_file("script"), "changed\n");
}

TEST_P(Exec, TheCommandItselfMustBeListed) {
  const Result result = cordon({"run", "--exec", "cat", "ls"});
  EXPECT_EQ(result.status, 126);
  EXPECT_CONTAINS(result.err, "--exec ls");
  EXPECT_EQ(cordon({"run", "--exec", "ls", "ls"}).status, 0);
  EXPECT_EQ(cordon({"run", "--exec", "no-such-program", "ls"}).status, 125);
}

}  // namespace
}  // namespace cordon::lab
