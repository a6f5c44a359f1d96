// --ask, and the two ways to watch: the screen, in tmux, and lines.

#include <linux/netlink.h>
#include <sys/socket.h>

#include <csignal>
#include <map>

#include "e2e/gateway_fixture.hpp"
#include "e2e/live_fixture.hpp"
#include "e2e/refusing.hpp"

namespace cordon::lab {
namespace {

using nlohmann::json;

using Ask = EachCallerOf<LiveLab>;
LAB_FOR_EACH_CALLER(Ask);
using AskLimits = LiveLab;

TEST_P(Ask, NothingIsResolvedOrDialledBeforeTheAnswer) {
  start({"--ask"});
  Process wanted = spawn_inside("curl -sS https://a.test/");
  Process by_address = spawn_inside("curl -sS http://11.0.0.11:8080/");
  Process unwanted = spawn_inside("dig +short TXT b.test; curl -sS https://b.test/");
  ASSERT_TRUE(wait_for_questions(3));
  EXPECT_TRUE(queries().empty());
  EXPECT_TRUE(arrivals().empty());
  EXPECT_TRUE(box().wait_for_err("`cordon allow work a.test:443`")) << box().err();
  EXPECT_CONTAINS(inside("cat /run/cordon/blocked").out, "a.test:443 waits for an answer");

  EXPECT_EQ(allow({"a.test", "11.0.0.11:8080"}).status, 0);
  EXPECT_EQ(wanted.wait().out, "hello from a.test\n");
  EXPECT_EQ(by_address.wait().out, "hello from 11.0.0.11\n");
  EXPECT_TRUE(unwanted.running());
  EXPECT_EQ(deny({"b.test"}).status, 0);
  EXPECT_EQ(unwanted.wait().status, 7);  // connect() has failed.
  EXPECT_FALSE(was_looked_up("b.test"));
  EXPECT_LACKS(inside("cat /run/cordon/blocked").out, "waits");

  std::map<std::string, std::string> answers;
  for (const json report = finish(); const json& one : report["questions"]) {
    answers[one["host"]] = one["answer"];
  }
  EXPECT_EQ(json(answers),
            json({{"a.test", "allowed"}, {"11.0.0.11", "allowed"}, {"b.test", "denied"}}));
}

TEST_F(AskLimits, RepeatsMergeAndAClientThatGaveUpHasSentNothing) {
  start({"--ask"});
  EXPECT_EQ(inside("for n in 1 2 3; do curl -s -m 0.5 -d stale a.test/echo; echo $?; done").out,
            "28\n28\n28\n");
  ASSERT_TRUE(wait_for_questions(1));
  Process retry = spawn_inside("curl -sS -d fresh a.test/echo");
  EXPECT_EQ(allow({"a.test"}).status, 0);
  EXPECT_EQ(retry.wait().out, "fresh");
  ASSERT_EQ(requests().size(), 1);
  const json questions = finish()["questions"];
  ASSERT_EQ(questions.size(), 1);
  EXPECT_GE(questions[0]["count"], 2);
}

TEST_P(Ask, WhatNoAnswerCouldAllowIsNeverAsked) {
  const std::string ceiling = write_file(scratch() + "/ceiling.json",
                                         R"({"network": {"allow": ["*.a.test", "private.test"]}})");
  start({"--ask", "--ask-timeout", "1h", "--ceiling", ceiling, "--deny", "no.a.test", "--allow",
         "private.test,yes.a.test"});
  const Result result = inside(with_sockets(R"(
for target in [('yes.a.test', 80), ('no.a.test', 80), ('b.test', 80), ('x.a.test', 22), ('11.0.0.10', 80),
               ('private.test', 80), ('10.9.0.10', 80), ('db.internal', 80), ('localhost', 80)]:
    print(attempt(*target), end=' ')
)"));
  EXPECT_EQ(result.out,
            "connected unknown refused refused refused refused refused unknown refused ")
      << result;
  EXPECT_FALSE(was_looked_up("b.test"));
  EXPECT_FALSE(finish().contains("questions"));
  const Result explained = cordon(
      {"explain", "--ask", "--ceiling", ceiling, "x.a.test:80", "b.test:80", "10.9.0.10:80"});
  EXPECT_EQ(count_of(explained.out, "--ask holds it"), 1) << explained;
  EXPECT_EQ(arrivals().size(), 1);
}

TEST_F(AskLimits, AnAnswerDoesNotLiftTheGuard) {
  start({"--ask"});
  Process client = spawn_inside("curl -sS private.test");
  ASSERT_TRUE(wait_for_questions(1));
  EXPECT_EQ(allow({"private.test"}).status, 0);
  EXPECT_EQ(client.wait().status, 7);
  EXPECT_TRUE(box().wait_for_err("`cordon allow work --private private.test:80`")) << box().err();
  EXPECT_TRUE(arrivals().empty());
}

TEST_F(AskLimits, NoAnswerIsARefusalAndOnlyARunThatAsksWaits) {
  const Result unanswered = sandboxed({"--ask", "--ask-timeout", "200ms"}, "curl -sS a.test");
  EXPECT_EQ(unanswered.status, 7) << unanswered;
  EXPECT_CONTAINS(unanswered.err, "blocked a.test:80 (not listed: no answer in 200ms)");
  EXPECT_EQ(sandboxed({"--name", "work"}, "curl -sS a.test").status, 6);
  write_file("never.json", R"({"network": {"ask": false, "askTimeout": "10s"}})");
  write_file("brief.json", R"({"network": {"askTimeout": "10s"}})");
  const std::pair<Args, std::string> refused[] = {
      {{"--ask", "--ceiling", "never.json"}, "--ask is more than the ceiling"},
      {{"--ask", "--ask-timeout", "11s", "--ceiling", "brief.json"}, "at most 10s"},
      {{"--ask", "--ask-timeout", "0"}, "can't wait for ever"},
      {{"--ask", "--net", "public"}, "no effect"},
      {{"--ask", "--net", "none"}, "no effect"},
      {{"--ask-timeout", "5"}, "add --ask"},
  };
  for (const auto& [flags, why] : refused) EXPECT_CONTAINS(sandboxed(flags, "true").err, why);

  start({"--ask", "--ask-timeout", "1h"});
  Process client = spawn_inside("curl -sS a.test");
  ASSERT_TRUE(wait_for_questions(1));
  box().write("y\na\nallow\n");  // The command's input answers nothing.
  ASSERT_TRUE(box().wait_for_out("allow"));
  const json report = finish();
  EXPECT_EQ(report["questions"][0]["answer"], "ended");
  EXPECT_EQ(report["network"][0]["verdict"], "denied");
  EXPECT_TRUE(queries().empty());
  EXPECT_TRUE(arrivals().empty());
}

TEST_F(AskLimits, TheProxiesAndTheFallbackWithoutTproxyAskToo) {
  start({"--ask", "--proxy-env"},
        refusing(SYS_socket, EPROTONOSUPPORT, {{0, AF_NETLINK}, {2, NETLINK_NETFILTER}}));
  EXPECT_TRUE(box().wait_for_err("--ask asks only about ports 22, 80 and 443"));
  Process clients = spawn_inside(
      "curl -sS https://a.test/ & curl -sS http://b.test/ & curl -sS -x $all_proxy c.test &"
      "curl -sS --noproxy '*' d.test & curl -sS http://e.test/closed & wait");
  ASSERT_TRUE(wait_for_questions(5));
  EXPECT_TRUE(queries().empty());
  EXPECT_EQ(allow({"a.test,b.test,c.test,d.test", "http://e.test/open/"}).status, 0);
  const Result result = clients.wait();
  EXPECT_EQ(count_of(result.out, "hello from"), 4) << result;
  EXPECT_CONTAINS(result.out, "path not listed");
}

class Watch : public LiveLab {
 protected:
  std::string tmux(const std::string& words) {
    return must("tmux -u -f /dev/null -S " + scratch() + "/tmux " + words + " </dev/null 2>&1");
  }
  void open(const std::string& command) {
    tmux("new-session -d -x 100 -y 24 '" + command + "; echo status $?; read x'");
  }
  testing::AssertionResult shows(const std::string& text, bool wanted = true) {
    wait_until([&] { return contains(tmux("capture-pane -p"), text) == wanted; });
    return has_text(tmux("capture-pane -p"), text, wanted);
  }
  void press_when_armed(const std::string& key) {
    ASSERT_TRUE(shows("a allow"));
    tmux("send-keys " + key);
  }
};

TEST_F(Watch, OneKeyAnswersAQuestionAndAnotherSavesTheRules) {
  open("cordon watch");
  ASSERT_TRUE(shows("No named sandbox is running"));
  start({"--ask", "--allow", "c.test"});
  Process client =
      spawn_inside("curl -sS c.test/bytes/3000000 -o /dev/null https://a.test/ b.test b.test");
  ASSERT_TRUE(shows("▸ a.test:443"));
  press_when_armed("a");
  ASSERT_TRUE(shows("▸ b.test:80"));
  press_when_armed("n");
  ASSERT_TRUE(wait_for_questions(3));
  ASSERT_TRUE(shows("Refused b.test:80"));
  press_when_armed("d");
  EXPECT_EQ(client.wait().out, "hello from a.test\n");
  EXPECT_FALSE(was_looked_up("b.test"));
  EXPECT_TRUE(shows("2.9 MiB"));
  EXPECT_TRUE(shows("blocked: denied by rule"));
  EXPECT_TRUE(shows("% CPU"));

  tmux("send-keys s Enter");
  ASSERT_TRUE(shows("Saved 3 new rules; run with --profile work-rules"));
  const json report = finish();
  EXPECT_EQ(report["questions"][1]["answer"], "refused");
  EXPECT_TRUE(shows("No named sandbox is running"));
  tmux("send-keys q");
  EXPECT_TRUE(shows("status 0"));
  EXPECT_EQ(sandboxed({"--profile", "work-rules"}, "curl -s https://a.test/ b.test c.test").out,
            "hello from a.test\nhello from c.test\n");
}

TEST_F(Watch, KeysThatCameBeforeAQuestionDoNotAnswerIt) {
  start({"--ask"});
  open("cordon watch work");
  ASSERT_TRUE(shows("no connection yet"));
  const std::vector<ProcessInfo> all = processes();
  const pid_t watcher = std::ranges::find(all, "cordon watch work", &ProcessInfo::command)->pid;
  Process client = spawn_inside("curl -sS a.test");
  ASSERT_TRUE(wait_for_questions(1));
  Process second = spawn_inside("curl -sS b.test");
  ASSERT_TRUE(wait_for_questions(2));
  ASSERT_TRUE(shows("b.test:80"));
  ASSERT_TRUE(shows("a allow"));
  ::kill(watcher, SIGSTOP);  // So that all of a held key's repeats are waiting at once.
  tmux("send-keys n a a a a");
  ::kill(watcher, SIGCONT);
  EXPECT_EQ(client.wait().status, 7);
  ASSERT_TRUE(shows("▸ b.test:80"));
  ASSERT_TRUE(shows("a allow"));
  EXPECT_TRUE(second.running());
  EXPECT_FALSE(finish().contains("changes"));
}

TEST_F(Watch, ItFollowsTheTerminalsSizeAndShowsHostileTextAsText) {
  Process other =
      spawn_sandboxed({"--name", "odd", "--proxy-env"},
                      ": '\x1b[31m\a'; curl -s --request-target 'http://x%1b/' a.test;"
                      "curl -s " +
                          std::string(60, 'a') + "." + std::string(60, 'b') + ".evil.test; read x",
                      {.keep_stdin = true});
  open("NO_COLOR=1 cordon watch");
  ASSERT_TRUE(shows("bbb.evil.test:80"));
  EXPECT_TRUE(shows(R"(\x1b[31m\x07)"));
  const std::string with_attributes = tmux("capture-pane -p -e");
  for (const char* colour : {"\x1b[31m", "\x1b[36m"}) EXPECT_LACKS(with_attributes, colour);
  tmux("resize-window -x 40 -y 8");
  EXPECT_TRUE(shows("RECEIVED", false));
  EXPECT_TRUE(shows("b.evil.test:80"));
  tmux("resize-window -x 20 -y 3");
  EXPECT_TRUE(shows("Too small"));
  tmux("resize-window -x 100 -y 24");
  other.signal(SIGSTOP);
  EXPECT_TRUE(shows("doesn't answer"));
  other.signal(SIGCONT);
  EXPECT_TRUE(shows("% CPU"));
}

TEST_F(Watch, APipeGetsLinesOrJsonWithTheBytesOfOpenConnections) {
  start({"--ask", "--allow", "a.test:7000"});
  Process open = spawn_inside(with_sockets(R"(
held = bytearray(b'x' * (64 << 20))
s = dial('a.test', 7000); s.sendall(bytes(5000)); s.recv(5000, socket.MSG_WAITALL); print('open'); rest(s))"));
  Process waiting = spawn_inside("curl -sS b.test");
  ASSERT_TRUE(open.wait_for_out("open") && wait_for_questions(1));
  Process lines = spawn_cordon({"watch", "work"});
  Process objects = spawn_cordon({"watch", "work", "--json"});
  ASSERT_TRUE(lines.wait_for_out("work: asks for b.test:80")) << lines.out() << lines.err();
  ASSERT_TRUE(objects.wait_for_out(R"("event":"question")"));
  EXPECT_EQ(allow({"b.test"}).status, 0);
  EXPECT_EQ(waiting.wait().status, 0);
  finish();

  const Result text = lines.wait();
  EXPECT_EQ(text.status, 0);
  for (const char* line :
       {"work: allowed a.test:7000 so far: 1 time, 4.9 KiB sent, 4.9 KiB received\n",
        "work: new rule: allow b.test\n", "work: answer for b.test:80: allowed\n",
        "work: allowed b.test:80\n", " ended with status 0\n", "work: ended\n"}) {
    EXPECT_CONTAINS(text.out, line);
  }
  const json activity = json::parse(lines_of(objects.wait().out).at(0));
  EXPECT_EQ(activity["destinations"][0]["open"], 1);
  EXPECT_EQ(activity["destinations"][0]["bytesIn"], 5000);
  EXPECT_GT(activity["memoryBytes"], 64 << 20);
  EXPECT_GT(activity["cpuTimeMs"], 0);
  EXPECT_EQ(cordon({"watch", "work"}).status, 125);
}

}  // namespace
}  // namespace cordon::lab
