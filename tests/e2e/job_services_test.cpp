#include <algorithm>
#include <csignal>

#include "job_fixture.hpp"

namespace cordon::lab {
namespace {

/// A web server that says its name, and prints each path. `/exit` ends it, and `/say` prints $SAY.
constexpr char kServer[] = R"(import http.server, os, signal, sys
name, port = sys.argv[1], int(sys.argv[2])
signal.signal(signal.SIGTERM, lambda *_: (print(name, "stops", flush=True), os._exit(3)))
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print("got", self.path, flush=True)
        if self.path == "/exit": os._exit(7)
        if self.path == "/say": print(os.environ["SAY"], flush=True)
        self.send_response(200 if self.path != "/warm" or os.path.exists("warm") else 503)
        self.end_headers()
        self.wfile.write(name.encode() + b"\n")
    def log_message(self, *_): pass
http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()
)";

template <typename Base>
class WithServer : public WithJobs<Base> {
 protected:
  WithServer() { this->write_file("server.py", kServer); }

  /// A step, with a comma after it. `more` holds further keys, and `service` further ones of that.
  static std::string server(const std::string& name, const std::string& more = "",
                            const std::string& service = "") {
    return R"({"name": ")" + name + R"(", "run": ["python3", "-S", "server.py", ")" + name +
           R"(", "8080"], "service": {"ports": [8080])" + service + '}' + more + "},";
  }
};

using JobServices = WithServer<EachCaller>;
LAB_FOR_EACH_CALLER(JobServices);
using JobServiceFlow = WithServer<Lab>;
using JobLearn = WithServer<Lab>;

TEST_P(JobServices, OnlyTheStepsThatListAServiceReachIt) {
  serve_host(8080, http());
  set_address("alias.test", "127.0.0.1");
  const Result result = job(steps(server("web") + R"(
      {"name": "user", "services": ["web"], "policy": {"network": {"allow": ["alias.test:8080"]}},
       "run": "for h in web localhost 127.0.0.1 [::1] alias.test; do curl -sS $h:8080/user; done; ls /proc/self/fd | wc -l"},
      {"name": "offline", "services": ["web"], "policy": {"network": {"mode": "none"}},
       "run": "curl -sS web:8080/offline; ! curl -s a.test"},
      {"name": "other", "run": "! curl -s web:8080/other && ! curl -s localhost:8080/other"})"));
  EXPECT_EQ(result.out, "web\nweb\nweb\nweb\nweb\n4\nweb\n") << result;
  EXPECT_EQ(statuses(), "passed passed passed passed");
  EXPECT_EQ(count_of(result.err, "[web] got /user\n"), 5);
  EXPECT_LACKS(result.err, "got /other");
  EXPECT_TRUE(arrivals().empty());
  EXPECT_FALSE(was_looked_up("web"));
  EXPECT_EQ(report()["steps"][3]["refused"][0]["destination"], "web");
  EXPECT_CONTAINS(result.err, R"(list "web" under the step's "services")");
}

TEST_P(JobServices, NothingListensOnTheHostAndAllEndsWithAKilledJob) {
  const std::string listeners = "cat /proc/net/tcp /proc/net/tcp6 | grep -c ' 0A ' || :";
  const std::string before = must(listeners);
  Process running = spawn_job(
      steps(server("web") + R"({"services": ["web"], "run": "curl -sS web:8080; sleep 600"})"));
  ASSERT_TRUE(running.wait_for_out("web\n")) << running.err();
  EXPECT_EQ(must(listeners), before);
  EXPECT_FALSE(dial("127.0.0.1", 8080));
  running.signal(SIGKILL);
  running.wait();
  EXPECT_TRUE(survivors().empty());
}

TEST_F(JobServiceFlow, AServiceKeepsItsOwnPolicyWithinTheCeiling) {
  const std::string file = steps(R"(
      {"name": "web", "run": "curl -sS a.test/service; exec python3 -S server.py web 8080",
       "service": {"ports": [8080]}, "policy": {"network": {"allow": ["a.test"]}}},
      {"services": ["web"], "run": "curl -sS web:8080; ! curl -s a.test/step"})");
  const auto under = [&](const std::string& ceiling) {
    return job(file, {"--ceiling", write_file(scratch() + "/ceiling.json", ceiling)});
  };
  const Result result = under(R"({"network": {"allow": ["a.test"]}})");
  EXPECT_EQ(result.out, "web\n") << result;
  ASSERT_EQ(requests().size(), 1U);
  EXPECT_EQ(requests()[0].target, "/service");
  EXPECT_CONTAINS(under("{}").err, "more than the ceiling");
  EXPECT_CONTAINS(under(R"({"network": {"allow": ["a.test"], "deny": ["*:8080"]}})").err,
                  "covers the service web:8080");
  EXPECT_CONTAINS(job(steps(server("web") + R"({"run": "true"})"), {"--net", "host"}).err,
                  "which the network mode host can't do");
}

TEST_F(JobServiceFlow, ServicesShareAPortUseEachOtherAndStopInReverse) {
  const Result result = job(
      steps(
          server("db") + server("unused") +
          server("app", R"(, "services": ["db"])", R"(, "ready": {"run": "curl -f db:8080"})") +
          R"({"name": "t", "services": ["app", "DB"], "run": "curl -sS db:8080 app:8080 localhost:8080"})"),
      {"--step", "t", "--junit", "junit.xml", "--summary", "summary.md"});
  EXPECT_EQ(result.out, "db\napp\napp\n") << result;
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(statuses(), "passed skipped passed passed");
  EXPECT_CONTAINS(result.err, "[app] app stops\n[db] db stops\n");
  EXPECT_CONTAINS(result.err,
                  "localhost:8080 leads to the service app, so reach the service db as");
  EXPECT_CONTAINS(result.err, "db (service)");
  EXPECT_EQ(report()["steps"][0]["service"]["ports"], Json::array({8080}));
  EXPECT_TRUE(report()["steps"][0]["service"]["readyMs"].is_number());
  EXPECT_EQ(report()["steps"][3]["services"], Json::array({"app", "db"}));
  EXPECT_CONTAINS(read_file("junit.xml"), "service on port 8080, ready after");
  EXPECT_CONTAINS(read_file("summary.md"), "`db` (service on port 8080, ready after");
}

TEST_F(JobServiceFlow, TheNextStepWaitsForTheCheck) {
  Process running =
      spawn_job(steps(server("web", "", R"(, "ready": {"run": "curl -fs localhost:8080/warm"})") +
                      R"({"run": "cat warm"})"));
  ASSERT_TRUE(running.wait_for_err("[web] got /warm\n[web] got /warm\n")) << running.err();
  write_file("warm", "warm\n");
  EXPECT_EQ(running.wait().out, "warm\n");
}

TEST_F(JobServiceFlow, AServiceOnAnotherPortThanItsOwnIsToldSo) {
  Process running = spawn_job(steps(R"({"name": "web", "run": "exec python3 -m http.server 8080",
                                        "service": {"ports": [80]}}, {"run": "true"})"));
  EXPECT_TRUE(running.wait_for_err("port 8080 is open, but isn't among the service's \"ports\"\n"))
      << running.err();
  running.signal(SIGTERM);
  EXPECT_LACKS(running.wait().err, "add -p");
}

TEST_F(JobServiceFlow, AServiceThatIsNeverReadyFailsTheJobAndSaysWhy) {
  const struct {
    const char* step;
    int status;
    const char* said;
  } cases[] = {
      {R"("run": "sleep 600", "service": {"ports": [80], "ready": {"timeout": "300ms"}})", 124,
       "db isn't ready after 300ms: nothing listens on its port 80"},
      {R"("run": "sleep 600", "service": {"ready": {"run": "sleep 600", "timeout": 0.3}})", 124,
       "its ready.run didn't end"},
      {R"("run": "sleep 600", "service": {"ready": {"run": "no-such-check"}})", 127,
       "no-such-check: not found"},
      {R"("run": "echo why; exit 4", "service": {"ports": [80]})", 4,
       "[db] why\ncordon: the service db ended before it was ready (exit code 4)"},
      {R"("run": "sleep 600 &", "service": {"ports": [80]})", 1, "running in the foreground"},
  };
  for (const auto& c : cases) {
    const Result result =
        job(steps(R"({"name": "db", )" + std::string(c.step) + R"(}, {"run": "true"})"));
    EXPECT_EQ(result.status, c.status) << result;
    EXPECT_CONTAINS(result.err, c.said);
    EXPECT_EQ(statuses(), "failed skipped");
  }
}

TEST_F(JobServiceFlow, AServiceThatDiesIsNamedAtOnceAndFailsTheJob) {
  const std::string later = R"(
      {"services": ["web"], "run": "! curl -s web:8080/exit; until test -e go; do sleep 0.02; done"},
      {"run": "true"}, {"services": ["web"], "always": true, "run": "! curl -s web:8080"})";
  for (const bool tolerated : {false, true}) {
    must("rm -f go");
    Process running =
        spawn_job(steps(server("web", tolerated ? R"(, "continueOnError": true)" : "") + later));
    ASSERT_TRUE(running.wait_for_err("the service web ended before the job did (exit code 7)"));
    write_file("go", "");
    const Result result = running.wait();
    EXPECT_EQ(result.status, tolerated ? 0 : 7) << result;
    EXPECT_EQ(statuses(),
              tolerated ? "tolerated passed passed passed" : "failed passed skipped passed");
    EXPECT_EQ(report()["steps"][0]["problem"], "ended early: exit code 7");
    EXPECT_CONTAINS(result.err, "the service web isn't running");
  }
}

TEST_F(JobServiceFlow, AServiceThatDiesJustBeforeItIsStoppedFailsTheJob) {
  Process running = spawn_job(steps(R"(
      {"name": "worker", "service": {}, "run": "echo up; until test -e die; do sleep 0.02; done; exit 7"},
      {"run": "echo last; until test -e go; do sleep 0.02; done"})"));
  ASSERT_TRUE(running.wait_for_err("[worker] up") && running.wait_for_out("last"));
  // Its supervisor is held, so the job can't see the death until it has asked for the end.
  const std::string job_pid = std::to_string(running.pid());
  const pid_t supervisor =
      std::stoi(read_file("/proc/" + job_pid + "/task/" + job_pid + "/children"));
  ::kill(supervisor, SIGSTOP);
  write_file("die", "");
  ASSERT_TRUE(wait_until([&] {
    return std::ranges::none_of(descendants_of(supervisor), [](const ProcessInfo& process) {
      return contains(process.command, "test -e die");
    });
  }));
  write_file("go", "");
  ASSERT_TRUE(wait_until([&] {
    const std::string status = read_file("/proc/" + std::to_string(supervisor) + "/status");
    const auto pending = std::stoull(status.substr(status.find("ShdPnd:") + 7), nullptr, 16);
    return (pending >> (SIGTERM - 1) & 1) != 0;
  }));
  ::kill(supervisor, SIGCONT);
  const Result result = running.wait();
  EXPECT_EQ(result.status, 7) << result;
  EXPECT_EQ(statuses(), "failed passed");
}

TEST_F(JobServiceFlow, ACancelledJobKeepsItsServicesForTheCleanUp) {
  Process running = spawn_job(steps(server("web") + R"(
      {"name": "stubborn", "run": "trap 'echo asked' TERM; touch up; while :; do sleep 0.05; done",
       "service": {"ready": {"run": "test -e up"}}},
      {"run": "echo waiting; sleep 600"},
      {"services": ["web"], "always": true, "run": "curl -sS web:8080"})"));
  ASSERT_TRUE(running.wait_for_out("waiting\n")) << running.err();
  running.signal(SIGTERM);
  ASSERT_TRUE(running.wait_for_err("[stubborn] asked\n")) << running.err();
  running.signal(SIGTERM);
  const Result result = running.wait();
  EXPECT_EQ(result.out, "waiting\nweb\n") << result;
  EXPECT_EQ(result.status, 128 + SIGTERM);
  EXPECT_EQ(statuses(), "passed passed cancelled passed");
  EXPECT_TRUE(survivors().empty());
}

TEST_F(JobServiceFlow, AServicesLinesAreMaskedEscapedAndKeptOutOfAStepsLine) {
  const Result result = job(
      steps(
          server(
              "web",
              R"(, "secrets": ["KEY"], "policy": {"env": {"set": {"SAY": "hunter2\r::add-path::/x ##[x]"}}})") +
          R"({"services": ["web"], "run": "printf one; curl -so /dev/null web:8080/say; echo \" line${KEY:-}\""})"),
      {}, {.env = {{"KEY", "hunter2"}, {"GITHUB_ACTIONS", "true"}}});
  EXPECT_CONTAINS(result.out, "\none line\n");
  EXPECT_CONTAINS(result.out, "\n[web] ***\n[web] ::add-path::/x ##\\[x]\n");
}

TEST_F(JobServiceFlow, FailOnDeniedSeesTheServiceAndItsCheck) {
  const auto with_check = [&](const std::string& check) {
    return job(
        steps(server("web", "", R"(, "ready": {"run": ")" + check + "\"}") + R"({"run": "true"})"),
        {"--fail-on-denied"});
  };
  EXPECT_EQ(with_check("curl -s web:8080").status, 0);
  EXPECT_EQ(with_check("! curl -s b.test").status, 1);
  EXPECT_EQ(report()["steps"][0]["refused"][0]["destination"], "b.test");
}

TEST_F(JobServiceFlow, ManyConnectionsAtOnceAllArrive) {
  write_file("many.py", R"(import socket, sys, threading
if sys.argv[1] == "serve":
    listener = socket.create_server(("", 7000), backlog=1024)
    def echo(c):
        while data := c.recv(65536): c.sendall(data)
        c.close()
    while True: threading.Thread(target=echo, args=(listener.accept()[0],)).start()
clients = [socket.socket() for _ in range(400)]
for c in clients: c.setblocking(False); c.connect_ex((sys.argv[1], 7000))
for i, c in enumerate(clients): c.setblocking(True); c.sendall(b"\0%d" % i); c.shutdown(socket.SHUT_WR)
print(sum(c.makefile("rb").read() == b"\0%d" % i for i, c in enumerate(clients)))
)");
  const Result result = job(steps(R"(
      {"name": "echo", "run": "exec python3 -S many.py serve", "service": {"ports": [7000]}},
      {"services": ["echo"], "run": "python3 -S many.py 127.0.0.1"})"));
  EXPECT_EQ(result.out, "400\n") << result;
}

TEST_F(JobLearn, AddsEachStepsHostsAndKeepsEveryOtherByte) {
  const auto file = [&](const std::string& first, const std::string& second) {
    return "\xef\xbb\xbf// ours\r\n{\"policy\": {\"network\": {\"allow\": [\"all.test\"], "
           "\"deny\": "
           "[\"no.test\"]}},\r\n \"steps\": [" +
           server("web") +
           "\r\n  {\"run\": \"curl -sS https://a.test all.test; ! curl -s no.test\"" + first +
           "}, // one\r\n  {\"services\": [\"web\"], \"policy\": {\"network\": {\"allow\": [" +
           second +
           "\"z.test\"]}},\r\n   \"run\": \"curl -sS b.test web:8080 localhost:8080; ! curl -s "
           "db.private.test; ! echo >ci.json\"},\r\n"
           "  {\"run\": \"! curl -s c.test\", \"policy\": {\"network\": {\"mode\": "
           "\"none\"}}}]}\r\n";
  };
  const std::string learnt =
      file(R"(, "policy": {"network": {"allow": ["a.test:443"]}})", R"("b.test:80", )");
  const Result result = job(file("", ""), {"--learn"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(read_file("ci.json"), learnt);
  EXPECT_CONTAINS(result.err, "step 2: added a.test:443\n");
  EXPECT_CONTAINS(result.err, "nothing is learnt for step 4");
  EXPECT_EQ(job(learnt).status, 0);
  EXPECT_CONTAINS(job(learnt, {"--learn"}).err, "nothing to add");
  EXPECT_EQ(read_file("ci.json"), learnt);
}

TEST_F(JobLearn, StaysWithinTheCeilingAndWritesNoSecret) {
  const std::string ceiling =
      write_file(scratch() + "/ceiling.json",
                 R"({"network": {"allow": ["a.test", "*.keys.test"]}, "env": {"pass": ["KEY"]}})");
  const Result result =
      job(steps(R"({"secrets": ["KEY"], "run": "curl -sS a.test $KEY.keys.test; curl -s b.test"},
                   {"run": "true"})"),
          {"--learn", "--ceiling", ceiling}, {.env = {{"KEY", "hunter2"}}});
  EXPECT_CONTAINS(read_file("ci.json"), R"("allow": ["a.test:80"])");
  EXPECT_FALSE(was_looked_up("b.test"));
  EXPECT_CONTAINS(result.err, "left out ***.keys.test:80");
  EXPECT_CONTAINS(result.err, "step 1: its rules may be incomplete");
  EXPECT_CONTAINS(result.err, "step 2: its rules may be incomplete");
  EXPECT_LACKS(read_file("report.json") + result.err, "hunter2");
}

TEST_F(JobLearn, KeepsAnEditMadeMeanwhileAndRefusesAChangedStep) {
  const std::string waits = R"({"run": "curl -sS a.test; until test -e go; do sleep 0.02; done"})";
  const auto with_edit = [&](const std::string& edited) {
    must("rm -f go");
    Process running = spawn_job(steps(waits), {"--learn"});
    EXPECT_TRUE(running.wait_for_out("hello"));
    must("cat >ci.json; touch go", {.input = edited});
    return running.wait();
  };
  EXPECT_EQ(with_edit("// new\n" + steps(waits)).status, 0);
  EXPECT_TRUE(read_file("ci.json").starts_with("// new\n"));
  EXPECT_CONTAINS(read_file("ci.json"), "a.test:80");
  const Result changed = with_edit(steps(R"({"run": "other"})"));
  EXPECT_EQ(changed.status, 125);
  EXPECT_CONTAINS(changed.err, "not saved: a.test:80");
  EXPECT_EQ(read_file("ci.json"), steps(R"({"run": "other"})"));
}

TEST_F(JobLearn, RefusesWhatItCannotWriteOrOpen) {
  const std::string text = steps(R"({"run": "touch ran"})");
  EXPECT_CONTAINS(cordon({"job", "--learn", "/dev/stdin"}, {.input = text}).err, "a regular file");
  EXPECT_CONTAINS(job(text, {"--learn", "--net", "none"}).err, "remove --net none");
  write_file(scratch() + "/outside.json", text);
  must("ln -s ../outside.json link.json; chmod 444 ci.json");
  EXPECT_CONTAINS(cordon({"job", "--learn", "link.json"}).err, "link");
  EXPECT_CONTAINS(cordon({"job", "--learn", "ci.json"}).err, "Permission denied");
  EXPECT_FALSE(exists("ran"));
}

}  // namespace
}  // namespace cordon::lab
