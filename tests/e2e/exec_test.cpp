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

TEST_P(Exec, AShellThatWasRefusedAProgramIsToldWhy) {
  const std::string line = "cordon: status 126 suggests";
  EXPECT_CONTAINS(sandboxed({"--exec", "sh"}, "touch file").err, line);
  EXPECT_LACKS(sandboxed({"--exec", "sh"}, "exit 1").err, line);
  EXPECT_LACKS(sandboxed({}, "exit 126").err, line);
  EXPECT_LACKS(cordon({"run", "--exec", "sh", "--", "touch", "file"}).err, line) << "it is named";
  must("cordon start box --exec sh");
  EXPECT_CONTAINS(sh("cordon exec box sh -c 'touch file'").err,
                  "PROGRAM when you start the sandbox");
  must("cordon stop box");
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

TEST_P(Exec, AProgramInTheWorkspaceIsToldWhyItsLibrariesDoNotLoad) {
  write_file("main.c", "int answer(); int main() { return answer(); }");
  write_file("answer.c", "int answer() { return 0; }");
  must(
      "mkdir -p pp/bin pp/lib; gcc -shared -o pp/lib/libanswer.so answer.c; "
      "gcc -o pp/bin/tool main.c -Lpp/lib -lanswer -Wl,-rpath,$PWD/pp/lib");
  const Result refused = sh("cordon run --exec pp/bin/tool pp/bin/tool");
  EXPECT_NE(refused.status, 0);
  EXPECT_CONTAINS(refused.err, "no library loads from " + path("pp/lib"));
  const Result named = sh("cordon run --exec pp/bin/tool --exec pp/lib/libanswer.so pp/bin/tool");
  EXPECT_EQ(named.status, 0) << named;
  EXPECT_LACKS(named.err, "no library loads");
}

/// Tools with so many library directories that cordon keeps what it found in them.
class KeptSearch : public EachCaller {
 protected:
  /// Each has the program lib/old, the text lib/1/text, and the program lib/2/off without its x.
  void install(const Args& tools) {
    for (const std::string& tool : tools) {
      must("mkdir " + tool + "; cd " + tool + "; mkdir bin lib; cp " + probe("start-program") +
               " bin/tool; cd lib; mkdir $(seq 40) 40/deep; touch plugin.so; cp /bin/echo old; "
               "echo >1/text; chmod +x 1/text; install -m644 /bin/echo 2/off; "
               "cp /bin/echo 3/a; cp /bin/echo 3/b",
           {.cwd = scratch()});
    }
    must("sleep 3.1");  // A tree that has just changed is searched each time.
    must("ipcrm --all=shm", {.as = Caller::kRoot});
  }

  /// What a file among the libraries prints, if the loader can start it.
  std::string start(const std::string& tool, const std::string& file) {
    const std::string top = scratch() + "/" + tool;
    const Result result = cordon({"run", "--exec", top + "/bin/tool", "--ro", top, "--",
                                  top + "/bin/tool", "loader", top + "/lib/" + file, "started"});
    EXPECT_LACKS(result.err, "cordon: ");
    EXPECT_TRUE(!result.out.empty() || contains(result.err, "failed to map segment")) << result;
    return result.out;
  }

  /// How often a launch lists one of the tool's innermost directories.
  int searches(const std::string& tool) {
    const std::string top = scratch() + "/" + tool;
    return count_of(sh("strace -fe trace=openat cordon run --ro " + top + " --exec " + top +
                       "/bin/tool --exec true true")
                        .err,
                    "./40/deep");
  }
};
LAB_FOR_EACH_CALLER(KeptSearch);

TEST_P(KeptSearch, EveryChangeToTheLibrariesIsNoticed) {
  const struct {
    std::string why, change, file, output;
  } cases[] = {
      {"added", "cp /bin/echo 40/deep/new", "40/deep/new", ""},
      {"named-like-an-object", "cp /bin/echo 4/new.o", "4/new.o", ""},
      {"executable-for-others", "install -m605 /bin/echo 4/new", "4/new", ""},
      {"in-a-new-directory", "mkdir 5/6; cp /bin/echo 5/6/new", "5/6/new", ""},
      {"renamed", "mv old new", "new", ""},
      {"directory-renamed", "mv 3 new", "new/a", ""},
      {"rewritten", "cat /bin/echo >1/text", "1/text", ""},
      {"made-executable", "chmod +x 2/off", "2/off", ""},
      {"back-dated", "touch -r 7 ../t; cp /bin/echo 7/new; touch -r ../t 7", "7/new", ""},
      {"library-in-a-masked-directory", "cp /bin/echo 3/new.so", "3/new.so", "started\n"},
  };
  Args tools;
  for (const auto& each : cases) tools.push_back(each.why);
  install(tools);
  for (const auto& [why, change, file, output] : cases) {
    EXPECT_EQ(searches(why), 1) << why;
    EXPECT_EQ(searches(why), 0) << why;
    must(change, {.cwd = scratch() + "/" + why + "/lib"});
    EXPECT_EQ(start(why, file), output) << why;
  }
}

TEST_P(KeptSearch, NoCommandCanReachIt) {
  install({"tool"});
  EXPECT_EQ(start("tool", "old"), "");
  EXPECT_CONTAINS(must("ipcs -m"), "0x");
  const Result inside =
      sandboxed({"--rw", "/", "--net", "host", "--seccomp", "none"}, "ipcs -m; ipcrm -a");
  EXPECT_EQ(inside.status, 0) << inside;
  EXPECT_LACKS(inside.out, "0x");
  EXPECT_EQ(searches("tool"), 0);
  EXPECT_EQ(start("tool", "old"), "");
}

TEST_P(KeptSearch, ItTakesFewOfTheMachinesSegmentsAndLeavesOthersAlone) {
  Args tools;
  for (int i = 0; i < 40; ++i) tools.push_back("tool" + std::to_string(i));
  install(tools);
  must("ipcmk -M 12345 -p 600");
  for (const std::string& tool : tools) EXPECT_EQ(start(tool, "old"), "");
  const std::string segments = must("ipcs -m");
  EXPECT_LE(count_of(segments, "0x"), 32 + 1);
  EXPECT_CONTAINS(segments, " 12345 ");
  EXPECT_EQ(searches(tools.back()), 0);
}

TEST_P(KeptSearch, OnlyTheCallersOwnIsBelieved) {
  install({"tool"});
  // Makes each segment anew with that mode, and without the program "old".
  const std::string forge = write_file(scratch() + "/forge.py", R"(
import ctypes, sys
libc = ctypes.CDLL(None)
libc.shmat.restype = ctypes.c_void_p
for row in open('/proc/sysvipc/shm').readlines()[1:]:
    key, number, _, size = map(int, row.split()[:4])
    kept = ctypes.string_at(libc.shmat(number, None, 0), size).replace(b'./old', b'./odd', 1)
    libc.shmctl(number, 0, None)
    fresh = libc.shmget(key, ctypes.c_size_t(size), 0o1000 | int(sys.argv[1], 8))
    ctypes.memmove(libc.shmat(fresh, None, 0), kept, size)
)");
  const auto start_after_forging = [&](const std::string& mode, Caller forger) {
    must("ipcrm --all=shm", {.as = Caller::kRoot});
    start("tool", "old");
    must("python3 " + forge + " " + mode, {.as = forger});
    return start("tool", "old");
  };
  EXPECT_EQ(start_after_forging("700", GetParam()), "started\n");
  EXPECT_EQ(start_after_forging("777", GetParam()), "");
  EXPECT_EQ(start_after_forging("777", Caller::kRoot), "");
  must("ipcrm --all=shm", {.as = Caller::kRoot});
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
