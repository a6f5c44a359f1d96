// Every file that cordon writes, against what an earlier run planted and against a full disk.

#include "cordon/sys/fd.hpp"
#include "job_fixture.hpp"

namespace cordon::lab {
namespace {

/// Shell commands that write to $F, with the further flags $FLAGS.
const Args kWriters = {
    "cordon run --report $F $FLAGS true",
    "cordon run --events $F $FLAGS true",
    "cordon learn --out $F $FLAGS true",
    "cordon job --report $F $FLAGS ci.json",
    "cordon job --junit $F $FLAGS ci.json",
    "cordon job --summary $F $FLAGS ci.json",
    "GITHUB_STEP_SUMMARY=$F cordon github-step $FLAGS script",
    "GITHUB_OUTPUT=$F cordon github-step --output a $FLAGS script",
};

class PlantedOutputs : public WithJobs<EachCaller> {
 protected:
  PlantedOutputs() {
    write_file("ci.json", steps(R"({"run": "true"})"));
    write_file("script", "echo a=1 >$GITHUB_OUTPUT");
    write_file(victim_, "{}");
    make_dir(scratch() + "/out");
    const Result planted =
        sandboxed({"--rw", "../out"},
                  "for d in . ../out; do mkdir $d/real; ln -s ../private/victim $d/link; "
                  "ln -s ../private/new $d/dangling; ln -s ../private $d/up; mkfifo $d/fifo; "
                  "echo {} >$d/first; ln $d/first $d/hard; done");
    EXPECT_EQ(planted.status, 0) << planted;
  }

  Result write(const std::string& command, const std::string& file, const std::string& flags) {
    return sh(command, {.env = {{"F", file}, {"FLAGS", flags}}});
  }

  void expect_no_harm(const std::string& command, const std::string& flags) {
    for (const std::string tree : {"./", "../out/"}) {
      for (const char* name : {"link", "dangling", "up/victim", "up/new", "fifo", "hard"}) {
        const Result result = write(command, tree + name, flags);
        EXPECT_EQ(result.status, 125) << command << ' ' << tree << name << result;
      }
      EXPECT_EQ(read_file(tree + "first"), "{}\n") << command;
    }
    EXPECT_EQ(read_file(victim_), "{}") << command;
    EXPECT_EQ(list_dir(scratch() + "/private"), Args{"victim"}) << command;
  }

  const std::string victim_ = scratch() + "/private/victim";
};
LAB_FOR_EACH_CALLER(PlantedOutputs);

TEST_P(PlantedOutputs, RedirectNoWrite) {
  for (const std::string& command : kWriters) {
    expect_no_harm(command, "--rw ../out");
    const Result control = write(command, "../out/real/file", "--rw ../out");
    EXPECT_EQ(control.status, 0) << command << control;
    EXPECT_NE(must("cat ../out/real/file; rm ../out/real/file"), "") << command;
  }
}

TEST_P(PlantedOutputs, NoReportReplacesAFileThatPolicyCameFrom) {
  write_file("mine.json", "{}");
  for (const std::string& command : kWriters) {
    if (command.find("learn") != std::string::npos) continue;
    EXPECT_EQ(write(command, "mine.json", "--profile mine.json").status, 125) << command;
    EXPECT_EQ(read_file("mine.json"), "{}") << command;
  }
}

TEST_P(PlantedOutputs, NorOneThatFailedToLoadOrWasNeverReached) {
  const std::string broken = R"({"netwrok": {}})";
  write_file("mine.json", broken);
  write_file("outer.json", R"({"extends": ["./mine.json"]})");
  for (const char* flags : {"--profile mine.json", "--profile outer.json",
                            "--net bad --ceiling mine.json", "--secret-file K=mine.json"}) {
    for (const std::string& command : {kWriters[0], kWriters[3], kWriters[4]}) {
      EXPECT_CONTAINS(write(command, "./mine.json", flags).err, "the policy is read from it");
      EXPECT_EQ(read_file("mine.json"), broken) << command << ' ' << flags;
    }
  }
}

TEST_P(PlantedOutputs, RedirectNoReportOfAFailedSetUp) {
  for (const std::string& command : kWriters) expect_no_harm(command, "--rw ../out --net bad");
  for (const std::string& command : {kWriters[0], kWriters[3]}) {
    write(command, "../out/real/file", "--rw ../out --net bad");
    EXPECT_CONTAINS(must("cat ../out/real/file; rm ../out/real/file"), "bad");
  }
}

TEST_P(PlantedOutputs, ATreeThatOnlyTheLastStepWritesCounts) {
  write_file("ci.json", steps(R"({"run": "true"},
      {"run": "true", "policy": {"filesystem": {"rw": ["../out"]}}})"));
  expect_no_harm(kWriters[3], "");
  EXPECT_EQ(write(kWriters[3], "../out/real/file", "").status, 0);
}

TEST_P(PlantedOutputs, NoJobFileOrScriptIsReadThroughThem) {
  for (const auto& [command, text] :
       std::map<std::string, std::string>{{"cordon job $FLAGS $F", steps(R"({"run": "echo ran"})")},
                                          {"cordon github-step $FLAGS $F", "echo ran"}}) {
    write_file(victim_, text);
    for (const char* name : {"link", "up/victim", "fifo", "../out/link", "../out/up/victim"}) {
      const Result result = write(command, name, "--rw ../out");
      EXPECT_EQ(result.status, 125) << name << result;
      EXPECT_LACKS(result.out, "ran\n");
    }
    EXPECT_CONTAINS(write(command, victim_, "--rw ../out").out, "ran\n");
  }
}

TEST_P(PlantedOutputs, AStepCannotPlantThemForTheEndOfItsJob) {
  write_file("plant",
             "for f in real/r real/j real/s; do ln -sf ../../private/victim $f; ln $f $f.2; done\n"
             "mv real gone; ln -s ../private real; touch real/planted");
  write_file("ci.json", steps(R"({"run": "sh plant"}, {"run": "true"})"));
  const Result result = sh("cordon job --report real/r --junit real/j --summary real/s ci.json");
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(list_dir("real"), (Args{"j", "planted", "private", "r", "s"}));
  EXPECT_EQ(Json::parse(read_file("real/r"))["status"], "passed");
  EXPECT_EQ(read_file(victim_), "{}");
}

class FailedWrites : public WithJobs<Lab> {
 protected:
  FailedWrites() {
    write_file("ci.json", steps(R"({"run": "echo text"})"));
    write_file("script", "echo a=1 >$GITHUB_OUTPUT");
    must("mount -t tmpfs -o size=64k,mode=777 none " + make_dir(disk_), {.as = Caller::kRoot});
    unread_.read.reset();
  }

  void fill_disk() { sh("cat /dev/zero >" + disk_ + "/filler"); }
  Result with_dead_pipe_on_3(const std::string& command, const std::string& file = "") {
    return sh(command, {.env = {{"F", file}}, .fds = {{3, unread_.write.get()}}});
  }

  const std::string disk_ = scratch() + "/disk";
  sys::Pipe unread_ = sys::make_pipe();
};

TEST_F(FailedWrites, AFileThatCannotBeWrittenIsNamedAndFailsTheRun) {
  for (const std::string& command : kWriters) {
    if (contains(command, "--events")) continue;
    EXPECT_EQ(with_dead_pipe_on_3(command, disk_ + "/control").status, 0) << command;
    fill_disk();
    for (const std::string& file : Args{disk_ + "/file", "/dev/full", "/dev/fd/3"}) {
      const Result result = with_dead_pipe_on_3(command, file);
      EXPECT_EQ(result.status, 125) << command << result;
      EXPECT_CONTAINS(result.out + result.err, file + ": ");
    }
    must("rm " + disk_ + "/*");
  }
}

TEST_F(FailedWrites, WhatIsPrintedArrivesOrTheStatusSaysNot) {
  fill_disk();
  for (const std::string command :
       {"cordon job ci.json", "cordon explain", "cordon explain --json", "cordon doctor",
        "cordon profiles", "cordon profiles npm", "cordon completions bash", "cordon --help"}) {
    EXPECT_NE(sh(command).out, "") << command;
    for (const std::string& file : Args{disk_ + "/log", "/dev/full"}) {
      const Result result = sh(command + " >" + file);
      EXPECT_EQ(result.status, 125) << command << result;
      EXPECT_CONTAINS(result.err, "standard output: No space left on device");
    }
    EXPECT_GE(with_dead_pipe_on_3(command + " >&3").status, 125) << command;
  }
}

TEST_F(FailedWrites, AJobsReportRecordsALostLog) {
  write_file("ci.json", steps(R"({"run": "echo text", "continueOnError": true}, {"run": "true"},
      {"run": "seq 1000; sleep 0.1; seq 1000; touch tidied", "always": true})"));
  const Result result = sh("cordon job --report report.json --junit junit.xml ci.json >/dev/full");
  EXPECT_EQ(result.status, 125) << result;
  EXPECT_CONTAINS(result.err, "bytes were lost");
  EXPECT_EQ(statuses(), "failed skipped failed");
  EXPECT_EQ(report()["steps"][0]["problem"], "output lost");
  EXPECT_CONTAINS(report()["lost"].dump(), "No space left");
  EXPECT_CONTAINS(read_file("junit.xml"), "lost: ");
  EXPECT_TRUE(exists("tidied"));
}

TEST_F(FailedWrites, AnEndlessStepEndsWhenTheLogsReaderHasGone) {
  write_file("ci.json", steps(R"({"run": "yes"}, {"run": "yes", "always": true})"));
  const Result result = sh("(cordon job --report report.json ci.json; echo $? >status) | head -1");
  EXPECT_EQ(result.out, "y\n") << result;
  EXPECT_EQ(read_file("status"), "125\n");
  EXPECT_CONTAINS(result.err, "Broken pipe");
  EXPECT_EQ(statuses(), "failed failed");
}

TEST_F(FailedWrites, AFullDiskLeavesTheOldProfileAndSummaryWhole) {
  // The last page has room for part of what is added.
  const std::string old = "{" + std::string(4080, ' ') + "}\n";
  const std::string file = write_file(disk_ + "/file", old, 0640);
  fill_disk();
  const std::string learn = "cordon learn --report report.json --out " + file + " curl -s a.test";
  const Result result = sh(learn);
  EXPECT_EQ(result.status, 125) << result;
  EXPECT_CONTAINS(result.err, "not saved: a.test:80");
  EXPECT_CONTAINS(report()["lost"].dump(), "No space left");
  EXPECT_EQ(sh("GITHUB_STEP_SUMMARY=" + file + " cordon job ci.json").status, 125);
  EXPECT_EQ(read_file(file), old);

  must("rm " + disk_ + "/filler; " + learn);
  EXPECT_CONTAINS(read_file(file), "a.test:80");
  EXPECT_EQ(must("stat -c %a " + file), "640\n");
  EXPECT_EQ(list_dir(disk_), Args{"file"});
}

TEST_F(FailedWrites, AFileThatTheHostReplacedDuringTheRunIsNamed) {
  for (const Args& words : {Args{"run", "--report"}, Args{"learn", "--out"}}) {
    Process running =
        spawn_cordon(words + Args{"f", "sh", "-c", "echo up; cat"}, {.keep_stdin = true});
    ASSERT_TRUE(running.wait_for_out("up"));
    must("echo {} >new; mv new f");
    running.close_stdin();
    const Result result = running.wait();
    EXPECT_EQ(result.status, 125) << result;
    EXPECT_CONTAINS(result.err, "removed or replaced during the run");
  }
}

using OutputBounds = WithJobs<Lab>;

TEST_F(OutputBounds, StepsShareOneRunsWorthOfDestinations) {
  Json list(20, {{"run", "curl -s 'http://n[1-300].test/' || :"}});
  EXPECT_EQ(job(Json{{"steps", list}}.dump(), {"-q"}).status, 0);
  const Json step = report()["steps"][19];
  EXPECT_EQ(step["refused"].size(), 204U);
  EXPECT_EQ(step["refusedOmitted"], 96);
  EXPECT_EQ(step["report"]["network"].size(), 204U);
  EXPECT_GE(step["report"]["networkOmitted"], 96);
}

TEST_F(OutputBounds, AHugeValueGivesOneShortLine) {
  const std::string huge(1 << 20, '7');
  for (const std::string& profile :
       Args{R"({"version": )" + huge + "}", R"({"version": 0.)" + huge + "}",
            R"({"network": {"allow": [")" + huge + "\"]}}", R"({"extends": [")" + huge + "\"]}",
            R"({"limits": {"memory": ")" + huge + "\"}}",
            R"({"filesystem": {"ro": [")" + huge + "\"]}}",
            R"({"filesystem": {"directory": ")" + huge + "\"}}"}) {
    write_file("p.json", profile);
    const Result run = sandboxed({"--profile", "p.json", "--report", "report.json"}, "true");
    EXPECT_EQ(run.status, 125);
    EXPECT_EQ(lines_of(run.err).size(), 1U);
    EXPECT_LT(run.err.size(), 500U) << profile.substr(0, 40);
    EXPECT_LT(read_file("report.json").size(), 4096U);
    const Result result = job(steps(R"({"run": "true", "policy": )" + profile + "}"));
    EXPECT_EQ(result.status, 125);
    EXPECT_LT(result.err.size() + read_file("report.json").size(), 8192U) << profile.substr(0, 40);
  }
}

}  // namespace
}  // namespace cordon::lab
