// What stopped a command is said where the user, or an agent inside, will find it.

#include <csignal>

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

using Explained = EachCaller;
LAB_FOR_EACH_CALLER(Explained);

TEST_P(Explained, ADeathBySeccompIsNamed) {
  write_file("../kills.json", R"({"defaultAction": "SCMP_ACT_ALLOW",
      "syscalls": [{"names": ["uname"], "action": "SCMP_ACT_KILL_PROCESS"}]})");
  const Args flags = {"--seccomp", "../kills.json"};
  EXPECT_EQ(sandboxed(flags, "true").err, "");
  for (const char* script : {"exec uname", "uname; exit $?"}) {
    const Result result = sandboxed(flags, script);
    EXPECT_EQ(result.status, 128 + SIGSYS);
    EXPECT_EQ(count_of(result.err, "killed by the seccomp filter"), 1) << result;
    EXPECT_CONTAINS(result.err, "kills.json forbids");
  }
  EXPECT_CONTAINS(sandboxed({}, "kill -SYS $$").err, "32-bit programs can't run");
}

TEST_P(Explained, RefusalsAreSummedUpOnlyWhereAFailureFollowedOtherOutput) {
  const auto after_refusals = [&](const std::string& ending) {
    // The supervisor dials a.test only when it has done with the line before.
    Process run = spawn_sandboxed(
        {"-a", "a.test"},
        "curl -s http://b.test/ http://a.test:81/; read a; curl -s http://a.test/; " + ending,
        {.keep_stdin = true});
    EXPECT_TRUE(run.wait_for_err("blocked a.test:81"));
    run.write("\n");
    return run.wait().err;
  };
  const std::string buried = after_refusals("echo log >&2; false");
  EXPECT_TRUE(
      buried.ends_with("log\ncordon: refused during the run: b.test, a.test:81\n"
                       "cordon: if the command needs that, add --allow b.test --allow a.test:81\n"))
      << buried;
  EXPECT_EQ(lines_of(after_refusals("false")).size(), 2U);
  EXPECT_EQ(lines_of(after_refusals("echo log >&2")).size(), 3U);
}

TEST_P(Explained, TheLatestRefusalsAreListedInside) {
  const Result result = sandboxed({"-q"}, R"(f=/run/cordon/blocked; wc -c <$f
      for i in $(seq 60); do getent ahostsv4 n$i.b.test; done
      until tail -n 1 $f | grep -q n60; do :; done
      echo forged >>$f; rm -f $f; mv /run/cordon /run/aside; cat $f)");
  const auto lines = lines_of(result.out);
  ASSERT_EQ(lines.size(), 51U) << result;
  EXPECT_EQ(lines.front(), "0");
  EXPECT_CONTAINS(lines[1], "blocked n11.b.test");
  EXPECT_CONTAINS(lines.back(), "--allow n60.b.test");
  EXPECT_EQ(sandboxed({"--net", "none"}, "test -e /run/cordon").status, 1);
  EXPECT_EQ(sandboxed({"--ro", "/"}, "test -r /run/cordon/blocked").status, 0);
}

}  // namespace
}  // namespace cordon::lab
