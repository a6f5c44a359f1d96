#include <csignal>
#include <nlohmann/json.hpp>

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

using nlohmann::json;

class Records : public Lab {
 protected:
  explicit Records(Caller caller = Caller::kUser) : Lab(caller) {}

  json report(const std::string& name = "report.json") const {
    return json::parse(read_file(name));
  }

  static json entry(const json& report, const std::string& host) {
    for (const json& row : report["network"]) {
      if (row["host"] == host) return row;
    }
    return json::object();
  }
};

using Reports = EachCallerOf<Records>;
LAB_FOR_EACH_CALLER(Reports);

const Args kReport = {"--report", "report.json"};

TEST_F(Records, ListEveryDestinationWithVerdictCountAndBytes) {
  sandboxed(kReport + Args{"--allow", "a.test:7002,a.test:7009"},
            "for i in 1 2; do printf 12345 | socat -t 20 - TCP:a.test:7002; done;"
            "curl -s http://b.test/; curl -s http://" +
                kPublic + ":81/; exit 3");
  const json result = report();
  EXPECT_EQ(result["version"], 1);
  EXPECT_EQ(result["outcome"], "exited");
  EXPECT_EQ(result["exitCode"], 3);
  EXPECT_EQ(entry(result, "a.test"), json({{"host", "a.test"},
                                           {"port", 7002},
                                           {"verdict", "allowed"},
                                           {"reason", "listed"},
                                           {"address", kPublic},
                                           {"count", 2},
                                           {"bytesOut", 10},
                                           {"bytesIn", 22}}));
  EXPECT_EQ(entry(result, "b.test")["reason"], "not-listed");
  EXPECT_EQ(entry(result, kPublic)["verdict"], "denied");
  EXPECT_EQ(result["protections"]["seccomp"], "chromium");
  EXPECT_GT(result["usage"]["peakMemoryBytes"], 0);
}

TEST_F(Records, AreWrittenHoweverTheRunEnds) {
  sandboxed(kReport + Args{"--timeout", "0.1"}, "sleep 60");
  EXPECT_EQ(report()["outcome"], "timeout");
  sandboxed(kReport + Args{"--ro", "missing"}, "true");
  EXPECT_EQ(report()["outcome"], "setup-failed");
  EXPECT_CONTAINS(report()["error"].get<std::string>(), "missing");
  sandboxed(kReport, "exit 125");
  EXPECT_EQ(report()["outcome"], "exited");

  Process run = spawn_sandboxed(kReport, "echo up; exec sleep 60 # \xff\033");
  ASSERT_TRUE(run.wait_for_out("up"));
  run.signal(SIGTERM);
  run.wait();
  EXPECT_EQ(report()["outcome"], "signaled");
  EXPECT_EQ(report()["signal"], SIGTERM);
}

TEST_P(Reports, CannotBeForgedMovedOrErased) {
  make_dir("out");
  const std::string script =
      "for f in out/r out/e; do echo forged >>$f; ln $f link; rm -f $f; mv $f /tmp; done; mv out "
      "gone; touch out/other";
  for (const Args& more : {Args{}, Args{"--rw", "out"}, Args{"--rw", "out/r"}}) {
    sandboxed(Args{"--report", "out/r", "--events", "out/e"} + more, script);
    EXPECT_EQ(must("find . -type f | sort"), "./out/e\n./out/other\n./out/r\n");
    EXPECT_EQ(report("out/r")["outcome"], "exited");
    for (const std::string& line : lines_of(read_file("out/e")))
      EXPECT_TRUE(json::accept(line)) << line;
  }
  sandboxed({}, script);
  EXPECT_EQ(must("find . -type f | sort"), "./gone/other\n./link\n");
  EXPECT_CONTAINS(read_file("link"), "forged");
}

TEST_P(Reports, AreNotRedirectedByWhatAnEarlierRunPlanted) {
  const std::string victim = write_file(scratch() + "/victim", "intact");
  must("ln -s ../victim link; ln -s .. up; ln ../victim hard; mkfifo fifo");
  for (const char* name : {"link", "up/victim", "hard", "fifo"}) {
    const Result result = sandboxed({"--report", name}, "echo ran");
    EXPECT_EQ(result.status, 125) << name << result;
    EXPECT_EQ(read_file(victim), "intact");
  }
  must("rm hard");
  EXPECT_EQ(sandboxed({"--report", victim}, "echo ran").out, "ran\n");
  EXPECT_EQ(report(victim)["outcome"], "exited");
}

TEST_F(Records, EventsArriveAsThingsHappen) {
  Process run =
      spawn_sandboxed({"--events", "events", "--allow", "a.test"},
                      "curl -s http://a.test/ http://b.test/; read go", {.keep_stdin = true});
  ASSERT_TRUE(wait_until([&] { return contains(read_file("events"), "b.test"); }));
  run.close_stdin();
  run.wait();
  const std::vector<std::string> lines = lines_of(read_file("events"));
  EXPECT_EQ(json::parse(lines.front())["event"], "start");
  EXPECT_EQ(json::parse(lines[1])["verdict"], "allowed");
  EXPECT_EQ(json::parse(lines.back())["event"], "end");
}

TEST_F(Records, AStalledReaderOrAFullDiskChangesNoVerdict) {
  must("mkfifo ../stalled");
  const Process reader = spawn({"sh", "-c", "exec sleep 60 <>../stalled"});
  for (const char* sink : {"../stalled", "/dev/full"}) {
    clear_logs();
    const Result result =
        sandboxed({"--events", sink, "--allow", "a.test", "-q"},
                  "curl -s 'http://n[1-800].test/' http://b.test/ http://a.test/");
    EXPECT_EQ(result.out, "hello from a.test\n") << result;
    EXPECT_CONTAINS(result.err, "--events is incomplete");
    EXPECT_EQ(arrivals().size(), 1U);
  }
}

TEST_F(Records, EachRefusalIsSaidOnceAndAFloodIsCapped) {
  const std::string twice = "curl -s http://b.test/; curl -s http://b.test/";
  const Result once = sandboxed({}, twice);
  EXPECT_EQ(lines_of(once.err).size(), 1U) << once;
  EXPECT_CONTAINS(once.err, "--allow b.test");
  EXPECT_EQ(sandboxed({"-q"}, twice).err, "");

  const Result flood = sandboxed(kReport, "curl -s 'http://n[1-100].test/'");
  EXPECT_EQ(lines_of(flood.err).size(), 21U) << flood;
  EXPECT_EQ(report()["network"].size(), 100U);
}

TEST_F(Records, VerboseTimesEachStep) {
  const Result result = sandboxed({"-v"}, "true");
  for (const char* part : {" ms  supervisor: ", " ms  init: ", " ms  gateway: "})
    EXPECT_CONTAINS(result.err, part);
}

}  // namespace
}  // namespace cordon::lab
