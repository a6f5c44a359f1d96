#include <csignal>
#include <random>
#include <thread>

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

using Lifecycle = EachCaller;
LAB_FOR_EACH_CALLER(Lifecycle);

TEST_P(Lifecycle, StreamsAndArgumentsPassThrough) {
  const std::string bytes("a\0\xff\r\n", 5);
  const Result result =
      sandboxed({}, "cat /dev/stdin; echo problem >/dev/stderr", {.input = bytes});
  EXPECT_EQ(result.out, bytes);
  EXPECT_EQ(result.err, "problem\n");
  EXPECT_EQ(cordon({"run", "printf", "[%s]", "-q", "", "--allow", "--", "a b"}).out,
            "[-q][][--allow][--][a b]");
  must("cordon run sh -c 'echo one; echo two >&2; echo three >>/dev/stdout' >>../log 2>&1");
  EXPECT_EQ(read_file("../log"), "one\ntwo\nthree\n");
}

TEST_P(Lifecycle, ClosedStreamsAndBrokenPipesAreHarmless) {
  EXPECT_EQ(sh("cordon run echo out <&- 2>&-").out, "out\n");
  const Result result = sh("{ cordon run yes; echo $? >&2; } | head -n 1");
  EXPECT_EQ(result.out + result.err, "y\n141\n");
}

TEST_P(Lifecycle, ExitCodesAreAShells) {
  write_file("plain", "");
  EXPECT_EQ(sandboxed({}, "exit 7").status, 7);
  EXPECT_EQ(sandboxed({}, "kill -SEGV $$").status, 128 + SIGSEGV);
  EXPECT_EQ(cordon({"run", "./plain"}).status, 126);
  EXPECT_CONTAINS(cordon({"run", "plain"}).err, "write ./plain");
  EXPECT_CONTAINS(cordon({"run", "echo a && ls"}).err, "sh -c");
  const Result missing = cordon({"run", "no-such\033[2J"});
  EXPECT_EQ(missing.status, 127);
  EXPECT_CONTAINS(missing.err, "cordon: no-such\\x1b[2J: command not found");
}

TEST_P(Lifecycle, SignalsReachTheCommandAndItsCleanUpFinishes) {
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR1}) {
    Process run = spawn_sandboxed({}, "trap 'sleep 0.05; echo cleaned; exit 9' " +
                                          std::to_string(signal) + "; echo up; sleep 60 & wait");
    ASSERT_TRUE(run.wait_for_out("up"));
    run.signal(signal);
    const Result result = run.wait();
    EXPECT_EQ(result.out, "up\ncleaned\n");
    EXPECT_EQ(result.status, 9);
  }
}

TEST_P(Lifecycle, TheSignalStateAndUmaskAreTheCallers) {
  const std::string show = "grep -E '^(Sig(Blk|Ign)|Umask)' /proc/self/status";
  const std::string caller = "umask 027; trap '' HUP; exec ";
  EXPECT_EQ(must(caller + "cordon run " + show), must(caller + show));
}

TEST_P(Lifecycle, ATimeOutSendsTermThenKill) {
  const Result result =
      sandboxed({"--timeout", "1"}, "trap 'echo term' TERM; while :; do sleep 60 & wait; done");
  EXPECT_EQ(result.status, 124) << result;
  EXPECT_EQ(result.out, "term\n");
  EXPECT_CONTAINS(result.err, "timed out after 1s");
  EXPECT_EQ(sandboxed({"--timeout", "10m"}, "exit 3").status, 3);
}

TEST_P(Lifecycle, ACommandThatStopsItselfStillTimesOut) {
  EXPECT_EQ(sandboxed({"--timeout", "0.3"}, "kill -STOP $$").status, 124);
}

TEST_P(Lifecycle, DescendantsEndWithTheCommand) {
  EXPECT_EQ(sandboxed({}, "setsid sleep 60 & (trap '' TERM HUP; sleep 60) & true").status, 0);
  EXPECT_TRUE(processes().empty());
}

TEST_P(Lifecycle, KillingAnyOfCordonsProcessesEndsEverything) {
  for (const std::string victim : {"cordon", "cordon-gateway", "cordon-init"}) {
    Process run =
        spawn_sandboxed({"--allow", "a.test"}, "setsid sleep 60 & echo up; exec sleep 60");
    ASSERT_TRUE(run.wait_for_out("up"));
    for (const ProcessInfo& process : processes()) {
      if (process.name == victim) ::kill(process.pid, SIGKILL);
    }
    const Result result = run.wait();
    EXPECT_EQ(result.status, victim == "cordon" ? 128 + SIGKILL : 125) << victim << result;
    EXPECT_TRUE(survivors().empty()) << victim;
  }
}

TEST_P(Lifecycle, AnEarlyKillLeavesNothing) {
  const std::string traces = "cat /proc/self/mountinfo; ls -A . ~ /tmp /run /dev/shm";
  const std::string before = must(traces);
  const auto launch_time = cordon({"run", "--allow", "a.test", "true"}).elapsed;
  std::mt19937 random(1);
  for (int i = 0; i < 30; ++i) {
    Process run = spawn_cordon({"run", "--allow", "a.test", "sleep", "60"});
    std::this_thread::sleep_for(launch_time * (random() % 100) / 100);
    run.signal(SIGKILL);
    run.wait();
  }
  EXPECT_TRUE(survivors().empty());
  EXPECT_EQ(must(traces), before);
}

TEST_P(Lifecycle, TheEndOfALifelineEndsTheSandbox) {
  Process run =
      spawn({"sh", "-c", "exec cordon run --lifeline 5 sh -c 'echo up; sleep 60' 5<&0 </dev/null"},
            {.keep_stdin = true});
  ASSERT_TRUE(run.wait_for_out("up"));
  run.close_stdin();
  EXPECT_EQ(run.wait().status, 128 + SIGKILL);
  EXPECT_TRUE(survivors().empty());
}

}  // namespace
}  // namespace cordon::lab
