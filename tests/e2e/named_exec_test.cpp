// `cordon exec`: what a further command gets, and how it ends.

#include <csignal>
#include <optional>

#include "e2e/named_fixture.hpp"

namespace cordon::lab {
namespace {

using Further = EachCallerOf<NamedLab>;
LAB_FOR_EACH_CALLER(Further);
using FurtherAsUser = NamedLab;

/// Leaves four sleepers: a child, one in a session of its own, an orphan, and one that is both and
/// ignores SIGTERM.
constexpr const char* kScatter =
    "sleep 601 & setsid sleep 601 & (sleep 601 &); (trap '' TERM; setsid sleep 601 &); ";

TEST_P(Further, HasWhatTheFirstCommandHas) {
  write_file("../filter.json", R"({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
      {"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO", "errnoRet": 122}]})");
  write_file("../outside", "secret");
  write_file("show", R"(
      grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp|Umask|Cpus_allowed:)' /proc/self/status
      cat /proc/self/limits /proc/self/cgroup; readlink /proc/self/ns/*; ls /proc/self/fd; env | sort
      mkdir made; cat ../outside; echo >/etc/made; curl -sS https://a.test/ https://b.test/)");
  start({"--seccomp", "../filter.json", "--pids", "50", "--limits", "best-effort", "-a", "a.test",
         "-e", "GIVEN=1", "--", "sh", "-c",
         "sh -c 'sh show 2>&1' | cat >first; touch shown; sleep 600"},
        {.env = {{"STARTERS", "secret"}}});
  ASSERT_TRUE(wait_until([&] { return exists("shown"); }));
  const Result result = exec("sh show 2>&1", {}, {.env = {{"CLIENTS", "secret"}}});
  EXPECT_EQ(result.out, read_file("first"));
  for (const char* sign : {"quota", "GIVEN=1", "hello from a.test", "CapBnd:\t0000000000000000"}) {
    EXPECT_CONTAINS(result.out, sign);
  }
  EXPECT_LACKS(result.out, "secret");
  EXPECT_CONTAINS(result.err, "blocked b.test");
  EXPECT_FALSE(was_looked_up("b.test"));
  EXPECT_LACKS(exec("curl -s https://b.test/", {"-q"}).err, "blocked");
}

TEST_P(Further, IsHeldToTheListOfPrograms) {
  start({"--exec", "sh,cat"});
  EXPECT_EQ(exec("echo ok | cat").out, "ok\n");
  EXPECT_EQ(exec("id").status, 126);
  const Result direct = cordon({"exec", "work", "id"});
  EXPECT_EQ(direct.status, 126);
  EXPECT_CONTAINS(direct.err, "--exec id");
}

TEST_P(Further, CannotTamperWithInitOrReadItsMonitor) {
  start();
  const Result result = exec(
      "probe-tamper 1; for s in $(seq 64); do kill -$s 1; done; cat /proc/$PPID/environ || "
      "ls /proc/$PPID/fd || echo closed");
  EXPECT_CONTAINS(result.out, "prlimit refused");
  EXPECT_CONTAINS(result.out, "closed");
  EXPECT_LACKS(result.out, "worked");
  EXPECT_EQ(exec("kill -STOP $PPID; kill -TERM $PPID; exit 3").status, 3);
}

TEST_P(Further, SharesTheLimits) {
  start({"--memory", "64m", "--pids", "20", "--limits", "best-effort"});
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(exec("probe-consume private 8").status, 0);
    const Result hog = exec("exec probe-consume private 256 60");
    EXPECT_EQ(hog.status, 137) << hog;
    EXPECT_CONTAINS(hog.err, "out of memory");
    EXPECT_CONTAINS(hog.err, "HOME; raise it with --memory 128m when you start the sandbox");
  }
  EXPECT_EQ(exec("probe-consume forks 5").status, 0);
  EXPECT_EQ(exec("false").err, "");
  const Result many = exec("probe-consume forks 40 2");
  EXPECT_NE(many.status, 0);
  EXPECT_CONTAINS(many.err, "raise it with --pids 40 when you start the sandbox");
}

TEST_P(Further, FilesThatFillItsMemoryAreNamedAsTheCause) {
  start({"--memory", "32m", "--limits", "best-effort"});
  const std::string cause = "files there take most of it, so delete some";
  EXPECT_CONTAINS(exec("head -c 64M /dev/zero >/tmp/full").err, cause);
  EXPECT_CONTAINS(exec("probe-consume private 8 60").err, cause);
  // The watchdog may come first.
  ASSERT_TRUE(wait_until([&] { return exec("rm -f /tmp/full").status == 0; }));
  EXPECT_TRUE(wait_until([&] { return exec("probe-consume private 8").status == 0; }));
}

TEST_F(FurtherAsUser, VariablesAreHeldToTheSandboxsCeiling) {
  write_file("../ceiling.json", R"({"env": {"pass": ["OPEN"], "set": {"FIXED": "1"}}})");
  start({"--ceiling", "../ceiling.json"});
  const Options options{.env = {{"OPEN", "a"}, {"CLOSED", "b"}}};
  EXPECT_EQ(exec("echo $OPEN$FIXED$OWN", {"-e", "OPEN", "-e", "OWN=c=d"}, options).out, "a1c=d\n");
  for (const char* variable : {"CLOSED", "CLO*", "FIXED=2"}) {
    const Result refused = exec("echo ran", {"-e", variable}, options);
    EXPECT_EQ(refused.status, 125) << refused;
    EXPECT_CONTAINS(refused.err, "ceiling.json grants");
  }
  EXPECT_EQ(exec("echo -$OPEN$OWN-").out, "--\n");
}

TEST_F(FurtherAsUser, ABoundSecretStaysAPlaceholderAndOutOfTheEvents) {
  const std::string value = "sk-live-0123456789abcdef";
  const Options options{.env = {{"KEY", value}}};
  write_file("../ceiling.json", R"({"secrets": ["KEY@a.test"], "network": {"allow": ["a.test"]}})");
  for (const Args& bound : {Args{}, Args{"--ceiling", "../ceiling.json"}}) {
    start(Args{"--secret", "KEY@a.test", "--events", "../events"} + bound, options);
    const std::string placeholder = exec("echo $KEY").out;
    ASSERT_EQ(placeholder.size(), value.size() + 1);
    EXPECT_LACKS(placeholder, value);
    EXPECT_EQ(exec("echo $KEY", {"-e", "KEY"}, options).out, placeholder);
    EXPECT_EQ(exec("echo $KEY", {"-e", "KEY=another"}).out, placeholder);
    EXPECT_EQ(exec("echo $COPY", {"-e", "COPY=" + value}).out, placeholder);
    EXPECT_EQ(exec("echo " + value).out, placeholder);
    EXPECT_EQ(cordon({"stop", "work"}).status, 0);
    EXPECT_CONTAINS(read_file("../events"), "echo $COPY");
    EXPECT_LACKS(read_file("../events"), value);
  }
}

TEST_F(FurtherAsUser, EachIsInTheEvents) {
  start({"--events", "../events"});
  exec("exit 3");
  exec("true", {"-C", "missing"});
  exec("sleep 600 #" + std::string(100'000, 'x'), {"--timeout", "0.1"});
  EXPECT_EQ(cordon({"stop", "work"}).status, 0);
  const std::string events = read_file("../events");
  for (const char* part :
       {R"("id":1,"command":["sh","-c","exit 3"]})", R"("id":1,"outcome":"exited","exitCode":3})",
        R"("id":2,"outcome":"setup-failed","exitCode":125})", R"(xx"],"commandCut":true})",
        R"("id":3,"outcome":"timeout","exitCode":124})"}) {
    EXPECT_CONTAINS(events, part);
  }
  EXPECT_LT(events.size(), 10'000U);
}

TEST_F(FurtherAsUser, IsToldOfEachWaitAndOfALiveDeny) {
  start({"--ask"});
  const std::string waits = "b.test:80 waits for an answer";
  Process first = spawn_cordon(exec_of("curl -s b.test"));
  ASSERT_TRUE(first.wait_for_err(waits));
  Process joining = spawn_cordon(exec_of("curl -s b.test"));
  ASSERT_TRUE(joining.wait_for_err(waits));
  EXPECT_EQ(cordon({"deny", "work", "b.test"}).status, 0);
  EXPECT_EQ(count_of(first.wait().err, waits), 1);
  EXPECT_CONTAINS(joining.wait().err, "(denied by a rule); it was denied while the sandbox ran");
}

TEST_F(FurtherAsUser, HasTheExitCodesOfRun) {
  start();
  make_dir("sub");
  write_file("plain", "echo no");
  EXPECT_EQ(exec("exit 42").status, 42);
  EXPECT_EQ(exec("kill -USR1 $$").status, 128 + SIGUSR1);
  EXPECT_EQ(cordon({"exec", "work", "no-such-program"}).status, 127);
  EXPECT_EQ(cordon({"exec", "work", "./plain"}).status, 126);
  EXPECT_EQ(cordon({"exec", "work", "./sub"}).status, 126);
  EXPECT_EQ(cordon({"exec", "-C", "sub/", "work", "printenv", "PWD"}).out, path("sub") + "\n");
  EXPECT_EQ(cordon({"exec", "work", "echo", "-q", "--", "--help"}).out, "-q -- --help\n");
  const Result nowhere = exec("true", {"-C", scratch() + "/none"});
  EXPECT_EQ(nowhere.status, 125);
  EXPECT_CONTAINS(nowhere.err, "cannot enter " + scratch() + "/none");
}

TEST_F(FurtherAsUser, TakesAnyBytesAndLongCommandLines) {
  start();
  EXPECT_EQ(
      cordon({"exec", "work", "-e", "A=\xfe", "sh", "-c", "printf %s $A$1", "", "\xff\xc3\xa9"})
          .out,
      "\xfe\xff\xc3\xa9");
  const Args many(15, std::string(100'000, '\xff'));
  EXPECT_EQ(cordon(exec_of("printf %s \"$@\" | wc -c") + Args{"sh"} + many).out, "1500000\n");
  EXPECT_EQ(cordon(exec_of("echo $#") + Args(100'001, "a")).out, "100000\n");
}

TEST_P(Further, StreamsBehaveAsForRun) {
  start();
  must("head -c 20000000 /dev/urandom >big; seq 3 >lines");
  EXPECT_EQ(sh("cat big | cordon exec work cat | cmp - big").status, 0);
  EXPECT_EQ(
      sh("cordon exec work sh -c 'cat /dev/stdin >/dev/stdout' <big >copy; cmp big copy").status,
      0);
  const Result split = exec("echo out; echo err >/dev/stderr");
  EXPECT_EQ(split.out + "|" + split.err, "out\n|err\n");
  EXPECT_EQ(must("cordon exec work sh -c 'for i in 1 2 3; do echo a; echo b >&2; done' 2>&1"),
            "a\nb\na\nb\na\nb\n");
  EXPECT_EQ(exec("cat; echo >/dev/stdout").status, 0);
  EXPECT_EQ(sh("cordon exec work sh -c 'cat; echo >/dev/stdout' <&- >/dev/null").status, 0);
  // What the command doesn't read is left for the next.
  const std::string one_line = "{ cordon exec work sh -c 'read a'; cat; }";
  EXPECT_EQ(must(one_line + " <lines"), "2\n3\n");
  EXPECT_EQ(must("seq 3 | " + one_line), "2\n3\n");
  EXPECT_EQ(sh("(cordon exec work yes; echo $? >&2) | head -1").err, "141\n");
  const Result full = sh("cordon exec work echo a >/dev/full");
  EXPECT_EQ(full.status, 125);
  EXPECT_CONTAINS(full.err, "output to stdout was lost");
}

TEST_P(Further, GetsSignalsWhateverTheStarterIgnored) {
  must("trap '' INT HUP; cordon start work");
  for (const int signal : {SIGINT, SIGHUP, SIGTERM}) {
    Process command = spawn_cordon(exec_of("echo up; exec sleep 600"));
    ASSERT_TRUE(command.wait_for_out("up"));
    command.signal(signal);
    const Result result = command.wait();
    EXPECT_EQ(result.status, 128 + signal);
    EXPECT_EQ(result.err, "");
  }
}

TEST_F(FurtherAsUser, AStalledReaderDoesNotOutlastASignal) {
  start();
  Process pipeline = spawn({"sh", "-c", "(cordon exec work yes; echo status $? >&2) | sleep 600"});
  const auto pid_of = [](const std::string& command) {
    const std::vector<ProcessInfo> all = processes();
    return std::ranges::find(all, command, &ProcessInfo::command)->pid;
  };
  ASSERT_TRUE(comes_to("yes", 1));
  ASSERT_TRUE(wait_until([&] { return proc_figure(pid_of("yes"), "io", "wchar:") > 300'000; }));
  EXPECT_EQ(exec("echo others go on").out, "others go on\n");
  ::kill(pid_of("cordon exec work yes"), SIGTERM);
  EXPECT_TRUE(pipeline.wait_for_err("status 143"));
  EXPECT_TRUE(comes_to("yes", 0));
}

TEST_P(Further, AServerStaysAndDoesNotHangItsExec) {
  start();
  write_file("index.html", "served\n");
  const Result first =
      sh("a=$(cordon exec work sh -c 'python3 -m http.server 8000 & echo left'); echo $a");
  EXPECT_EQ(first.out, "left\n");
  EXPECT_CONTAINS(first.err, "`cordon logs work`");
  ASSERT_TRUE(wait_until([&] { return exec("curl -s localhost:8000").out == "served\n"; }));
  // It writes a line for each request, which mustn't kill it.
  EXPECT_EQ(exec("curl -s localhost:8000/?again").out, "served\n");
  EXPECT_TRUE(wait_until([&] { return contains(cordon({"logs", "work"}).out, "GET /?again"); }));
}

class Trees : public NamedLab {
 protected:
  explicit Trees(Caller caller) : NamedLab(caller) {}

  /// Processes of the first command, of an exec that has ended and of one that goes on.
  void SetUp() override {
    start({"--", "sh", "-c", "(setsid sleep 700 &); (sleep 700 &); sleep 700"});
    ASSERT_TRUE(comes_to("sleep 700", 3));
    // The clock that tells processes apart by age ticks every 10 ms.
    ASSERT_EQ(exec("(setsid sleep 700 &); sleep 0.02").status, 0);
    other_ = spawn_cordon(exec_of("(setsid sleep 700 &); sleep 700"));
    ASSERT_TRUE(comes_to("sleep 700", 6));
  }

  void expect_only_its_own_ended() {
    EXPECT_EQ(running("sleep 601"), 0);
    EXPECT_EQ(running("sleep 700"), 6);
    EXPECT_EQ(exec("echo usable").out, "usable\n");
  }

  std::optional<Process> other_;
};
using FurtherTrees = EachCallerOf<Trees>;
LAB_FOR_EACH_CALLER(FurtherTrees);

TEST_P(FurtherTrees, ATimeOutEndsItsWholeTreeAndNoOther) {
  const Result result = exec(kScatter + std::string("wait"), {"--timeout", "0.5"});
  EXPECT_EQ(result.status, 124);
  EXPECT_CONTAINS(result.err, "timed out after 500ms");
  expect_only_its_own_ended();
}

TEST_P(FurtherTrees, TheClientsDeathEndsItsWholeTreeAndNoOther) {
  Process client = spawn_cordon(exec_of(kScatter + std::string("wait")));
  ASSERT_TRUE(comes_to("sleep 601", 4));
  client.signal(SIGKILL);
  EXPECT_TRUE(comes_to("sleep 601", 0));
  expect_only_its_own_ended();
}

TEST_P(FurtherTrees, KillingTheMonitorFreesNothing) {
  Process client = spawn_cordon(exec_of(kScatter + std::string("read a; kill -9 $PPID; wait")),
                                {.keep_stdin = true});
  ASSERT_TRUE(comes_to("sleep 601", 4));
  client.write("\n");
  EXPECT_EQ(client.wait().status, 137);
  expect_only_its_own_ended();
}

TEST_F(FurtherAsUser, ATimeOutCatchesACommandThatKeepsChangingItsPid) {
  start();
  write_file("hop.py", R"(
import os, signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork():
    signal.pause()
for _ in range(100000):
    if os.fork():
        os._exit(0)
    os.setsid()
open("finished", "w")
)");
  EXPECT_EQ(exec("exec python3 hop.py", {"--timeout", "0.5"}).status, 124);
  EXPECT_TRUE(comes_to("cordon-exec", 0));
  EXPECT_FALSE(exists("finished"));
}

}  // namespace
}  // namespace cordon::lab
