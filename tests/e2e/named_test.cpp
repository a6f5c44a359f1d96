// A named sandbox from start to stop.

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "e2e/named_fixture.hpp"

namespace cordon::lab {
namespace {

using nlohmann::json;
using Named = EachCallerOf<NamedLab>;
LAB_FOR_EACH_CALLER(Named);
using Names = NamedLab;

TEST_P(Named, KeepsItsStateBetweenCommandsUntilItIsStopped) {
  const json started = start({"--report", "../report.json", "--allow", "a.test"});
  EXPECT_EQ(exec("echo kept >/tmp/a").status, 0);
  EXPECT_EQ(exec("cat /tmp/a; curl -sS https://a.test/").out, "kept\nhello from a.test\n");
  EXPECT_CONTAINS(cordon({"ps"}).out, workspace());
  const json listed = json::parse(cordon({"ps", "--json"}).out);
  ASSERT_EQ(listed.size(), 1U);
  for (const char* key : {"name", "pid", "socket"}) EXPECT_EQ(listed[0][key], started[key]);

  EXPECT_EQ(cordon({"stop", "work"}).status, 0);
  EXPECT_EQ(json::parse(read_file("../report.json"))["network"][0]["host"], "a.test");
  EXPECT_TRUE(processes().empty());
  EXPECT_FALSE(exists(started["socket"]));
  start();
  EXPECT_NE(exec("cat /tmp/a").status, 0);
}

TEST_P(Named, StopAsksEveryProcessAndThenKills) {
  start({"--", "sh", "-c", "trap 'echo first >first; exit' TERM; touch up; sleep 600 & wait"});
  Process polite = spawn_cordon(exec_of("trap 'echo bye; exit 3' TERM; echo up; sleep 600 & wait"));
  Process stubborn = spawn_cordon(exec_of("trap '' TERM; echo up; sleep 600"));
  ASSERT_TRUE(polite.wait_for_out("up") && stubborn.wait_for_out("up"));
  ASSERT_TRUE(wait_until([&] { return exists("up"); }));
  EXPECT_EQ(cordon({"stop", "work"}).status, 0);
  EXPECT_EQ(read_file("first"), "first\n");
  const Result asked = polite.wait();
  EXPECT_EQ(asked.out, "up\nbye\n");
  EXPECT_EQ(asked.status, 3);
  const Result killed = stubborn.wait();
  EXPECT_EQ(killed.status, 137);
  EXPECT_CONTAINS(killed.err, "ended with its sandbox, by `cordon stop`");
  EXPECT_TRUE(survivors().empty());
}

TEST_P(Named, StopSaysWhatARunSaysAtItsEnd) {
  start();
  const Result plain = cordon({"stop", "work"});
  EXPECT_EQ(plain.out + plain.err, "");

  start({"--", "sh", "-c", "echo up; sleep 600"});
  Process follower = spawn_cordon({"logs", "-f", "work"});
  ASSERT_TRUE(follower.wait_for_out("up"));
  EXPECT_EQ(exec("mkdir sub; echo '{}' >sub/.mcp.json; echo '{}' >.mcp.json").status, 0);
  const Result planted = cordon({"stop", "work"});
  EXPECT_EQ(planted.status, 0);
  EXPECT_CONTAINS(planted.err, ".mcp.json appeared during the run");
  EXPECT_CONTAINS(follower.wait().out, ".mcp.json appeared during the run");

  start({"--workspace", "review"});
  EXPECT_EQ(exec("touch new").status, 0);
  EXPECT_CONTAINS(cordon({"stop", "work"}).err, "the draft has 1 change");

  start({"--report", "/dev/full"});
  const Result lost = cordon({"stop", "work"});
  EXPECT_EQ(lost.status, 125);
  EXPECT_CONTAINS(lost.err, "No space left on device");
}

TEST_F(Names, TheLogOfOneThatIsWritingItsReportIsWaitedFor) {
  // The report's pipe is full, so the supervisor stays until it is read.
  int ends[2];
  ASSERT_EQ(::pipe2(ends, O_CLOEXEC), 0);
  std::string filling(::fcntl(ends[1], F_GETPIPE_SZ), 'x');
  ASSERT_EQ(::write(ends[1], filling.data(), filling.size()), std::ssize(filling));
  start({"--report", "/dev/fd/3", "--", "echo", "said"}, {.fds = {{3, ends[1]}}});
  ASSERT_TRUE(wait_until([&] { return contains(cordon({"ps"}).out, "doesn't answer"); }));
  Process reader = spawn_cordon({"logs", "work"});
  ASSERT_TRUE(wait_until([&] {
    return contains(sh("ls -l /proc/" + std::to_string(reader.pid()) + "/fd").out, "pidfd");
  }));
  ASSERT_GT(::read(ends[0], filling.data(), filling.size()), 0);
  EXPECT_EQ(reader.wait().out, "said\ncordon: the sandbox ended with status 0\n");
  for (const int end : ends) ::close(end);
}

TEST_F(Names, AMistakeGetsItsRemedy) {
  start();
  const std::pair<Args, std::string> cases[] = {
      {{"exec", "--", "ls"}, "needs a sandbox's name and a command"},
      {{"exec", "-it", "work", "sh"}, "leave it out"},
      {{"exec", "work", "--allow", "a.test", "true"}, "use `cordon allow`"},
      {{"exec", "work", "--rw", "/srv", "true"}, "give it to `cordon start`"},
      {{"start", "--name", "other"}, "cordon start NAME"},
      {{"exec", "work", cordon_path(), "allow", "work", "a.test"}, "in a terminal outside"},
      {{"exec", "work", cordon_path(), "watch"}, "in a terminal outside"},
  };
  for (const auto& [args, remedy] : cases) {
    const Result result = cordon(args);
    EXPECT_EQ(result.status, 125) << result;
    EXPECT_CONTAINS(result.err, remedy);
  }
  EXPECT_CONTAINS(cordon({"exec", "work", cordon_path(), "ps"}).err, "in a terminal outside");
  EXPECT_EQ(cordon({"ps"}).err, "");
}

TEST_P(Named, ARunEndsWithItsCommandAndTakesTheOthersAlong) {
  Process run =
      spawn_sandboxed({"--name", "work"}, "echo up; read a; exit 7", {.keep_stdin = true});
  ASSERT_TRUE(run.wait_for_out("up"));
  Process second = spawn_cordon(exec_of("echo up; sleep 600"));
  ASSERT_TRUE(second.wait_for_out("up"));
  run.write("\n");
  EXPECT_EQ(run.wait().status, 7);
  EXPECT_EQ(second.wait().status, 137);
  EXPECT_TRUE(survivors().empty());
  EXPECT_EQ(names(), "");
}

TEST_P(Named, AfterASigkillNothingIsLeftAndTheNameIsFree) {
  const json started = start();
  Process command = spawn_cordon(exec_of("echo up; sleep 600"));
  ASSERT_TRUE(command.wait_for_out("up"));
  ::kill(started["pid"], SIGKILL);
  const Result cut = command.wait();
  EXPECT_EQ(cut.status, 125);
  EXPECT_CONTAINS(cut.err, "the sandbox work has ended");
  EXPECT_TRUE(survivors().empty());
  ASSERT_TRUE(exists(started["socket"]));
  EXPECT_EQ(exec("true").status, 125);
  EXPECT_EQ(cordon({"ps", "--json"}).out, "[]\n");

  ::kill(start()["pid"], SIGKILL);
  EXPECT_TRUE(survivors().empty());
  start();
  EXPECT_EQ(exec("echo again").out, "again\n");
}

TEST_F(Names, OneOfManyStartsGetsTheName) {
  std::vector<Process> starts;
  for (int i = 0; i < 8; ++i) starts.push_back(spawn_cordon({"start", "work", "--net", "none"}));
  int winners = 0;
  for (Process& one : starts) {
    const Result result = one.wait();
    winners += result.status == 0 ? 1 : 0;
    EXPECT_TRUE(result.status == 0 || (result.status == 125 && contains(result.err, "in use")))
        << result;
  }
  EXPECT_EQ(winners, 1);
  EXPECT_EQ(cordon({"run", "--name", "work", "touch", "ran"}).status, 125);
  EXPECT_FALSE(exists("ran"));
  EXPECT_EQ(exec("echo one").out, "one\n");
  EXPECT_EQ(cordon({"stop", "work"}).status, 0);
  EXPECT_TRUE(processes().empty());
}

TEST_F(Names, AnUnknownOrMalformedOneIs125) {
  start({"--net", "none"});
  for (const Args& args : {Args{"exec", "wrok", "true"}, {"logs", "wrok"}, {"stop", "wrok"}}) {
    const Result result = cordon(args);
    EXPECT_EQ(result.status, 125);
    EXPECT_CONTAINS(result.err, "running now: work");
  }
  for (const std::string& name : Args{"../x", ".", "a b", "", std::string(65, 'x')}) {
    const Result result = cordon({"start", name});
    EXPECT_EQ(result.status, 125);
    EXPECT_CONTAINS(result.err, "can't be a sandbox's name");
  }
  EXPECT_EQ(cordon({"start", std::string(64, 'x'), "--net", "none"}).status, 0);
  EXPECT_EQ(cordon({"exec", "work"}).status, 125);
}

TEST_F(Names, ARunWithoutANameOrATerminalMakesNoSocket) {
  Process run = spawn_sandboxed({}, "echo up; read a", {.keep_stdin = true});
  ASSERT_TRUE(run.wait_for_out("up"));
  EXPECT_FALSE(exists("/tmp/cordon-" + std::to_string(uid())));
  EXPECT_EQ(names(), "");
}

TEST_P(Named, AFailedSetUpIsShownToTheStarter) {
  const Result missing = cordon({"start", "work", "--ro", "/nowhere"});
  EXPECT_EQ(missing.status, 125);
  EXPECT_CONTAINS(missing.err, "cannot show /nowhere");
  const Result unknown = cordon({"start", "work", "--", "no-such-program"});
  EXPECT_EQ(unknown.status, 127);
  EXPECT_CONTAINS(unknown.err, "command not found");
  EXPECT_TRUE(processes().empty());
  EXPECT_EQ(names(), "");
}

TEST_P(Named, StartHoldsNoDescriptorOfItsCallers) {
  const Result result = sh("a=$(cordon start work -- sleep 600 2>&1 5>&1); echo returned");
  EXPECT_EQ(result.out, "returned\n") << result;
  EXPECT_EQ(names(), "work\n");
}

TEST_F(Names, ASandboxEndsWithItsLifeline) {
  int ends[2];
  ASSERT_EQ(::pipe2(ends, O_CLOEXEC), 0);
  start({"--lifeline", "3"}, {.fds = {{3, ends[0]}}});
  ::close(ends[0]);
  EXPECT_EQ(exec("sleep 600 >/dev/null 2>&1 &").status, 0);
  ::close(ends[1]);
  EXPECT_TRUE(survivors().empty());
  EXPECT_EQ(cordon({"logs", "work"}).status, 125);
}

TEST_F(Names, InTheForegroundASignalStopsIt) {
  Process supervisor = spawn_cordon({"start", "work", "--foreground", "--json"});
  ASSERT_TRUE(supervisor.wait_for_out("\n"));
  EXPECT_EQ(json::parse(supervisor.out())["pid"], supervisor.pid());
  supervisor.signal(SIGUSR1);
  EXPECT_EQ(exec("sleep 600 >/dev/null 2>&1 &").status, 0);
  supervisor.signal(SIGTERM);
  EXPECT_EQ(supervisor.wait().status, 0);
  EXPECT_TRUE(processes().empty());
}

TEST_F(Names, ASuspendedSandboxIsListedAndCanBeStopped) {
  ::kill(start()["pid"], SIGSTOP);
  EXPECT_CONTAINS(cordon({"ps"}).out, "doesn't answer");
  EXPECT_EQ(cordon({"start", "work"}).status, 125);
  EXPECT_EQ(cordon({"stop", "work"}).status, 0);
  EXPECT_TRUE(processes().empty());
}

TEST_F(Names, TheTimeOutsEndASandboxWithoutACommand) {
  start({"--timeout", "0.2"});
  EXPECT_TRUE(survivors().empty());
  EXPECT_CONTAINS(cordon({"logs", "work"}).out, "status 124");

  // The command outlasts the idle time-out, and what it leaves doesn't count.
  const Result busy =
      sh("cordon start work --idle-timeout 2 && cordon exec work sh -c 'sleep 3; sleep 600 & echo "
         "done'");
  EXPECT_EQ(busy.out, "done\n") << busy;
  EXPECT_TRUE(survivors(kPatience).empty());
  EXPECT_CONTAINS(cordon({"logs", "work"}).out, "stopped after 2s without a command");
}

TEST_P(Named, TheLogHasTheCommandsOutputAndOutlastsIt) {
  start({"--", "sh", "-c",
         "echo out; echo err >/dev/stderr; curl -s b.test; until [ -e go ]; do sleep 0.02; done; "
         "echo last; exit 4"});
  Process follower = spawn_cordon({"logs", "-f", "work"});
  ASSERT_TRUE(follower.wait_for_out("blocked b.test"));
  EXPECT_CONTAINS(cordon({"logs", "work"}).out, "out\nerr\n");
  write_file("go", "");
  const Result followed = follower.wait();
  EXPECT_EQ(followed.status, 0);
  EXPECT_CONTAINS(followed.out, "last\n");
  EXPECT_TRUE(survivors().empty());
  EXPECT_CONTAINS(cordon({"logs", "work"}).out, "ended with status 4");
  EXPECT_CONTAINS(exec("true").err, "`cordon logs work` shows its output");
  start();
  EXPECT_LACKS(cordon({"logs", "work"}).out, "last");
}

TEST_F(Names, TheLogIsBounded) {
  start({"--", "sh", "-c", "head -c 5000000 /dev/zero; echo end; sleep 600"});
  Result logs;
  ASSERT_TRUE(wait_until([&] { return (logs = cordon({"logs", "work"})).out.ends_with("end\n"); }));
  EXPECT_EQ(logs.out.size(), 1U << 20);
  EXPECT_CONTAINS(logs.err, std::to_string(5'000'004 - (1 << 20)) + " older bytes");
}

TEST_F(Names, PsKeepsACommandLineAsText) {
  start({"--", "sh", "-c", "sleep 600", "\x1b[2J\n\xff"});
  const std::string table = cordon({"ps"}).out;
  EXPECT_LACKS(table, "\x1b");
  EXPECT_EQ(lines_of(table).size(), 2U);
  EXPECT_EQ(json::parse(cordon({"ps", "--json"}).out)[0]["command"][2], "sleep 600");
}

}  // namespace
}  // namespace cordon::lab
