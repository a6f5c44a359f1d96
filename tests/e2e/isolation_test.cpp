#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

using Isolation = EachCaller;
LAB_FOR_EACH_CALLER(Isolation);

TEST_P(Isolation, EveryNamespaceIsNew) {
  const std::string script = "cd /proc/self/ns && readlink user net mnt pid ipc uts cgroup";
  const std::vector<std::string> outside = lines_of(must(script));
  const std::vector<std::string> inside = lines_of(sandboxed({}, script).out);
  ASSERT_EQ(inside.size(), 7U);
  for (std::size_t i = 0; i < inside.size(); ++i) EXPECT_NE(inside[i], outside[i]);
}

TEST_P(Isolation, NoProcessOfTheSandboxHasAPrivilege) {
  Process run = spawn_sandboxed({"--allow", "a.test"}, "echo up; exec sleep 60");
  ASSERT_TRUE(run.wait_for_out("up")) << run.err();
  const std::vector<ProcessInfo> parts = descendants_of(run.pid());
  ASSERT_EQ(parts.size(), 3U) << "the gateway, init and the command";
  for (const ProcessInfo& part : parts) {
    const std::string status = must("cat /proc/" + std::to_string(part.pid) + "/status");
    for (const char* set : {"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"}) {
      EXPECT_CONTAINS(status, std::string(set) + ":\t0000000000000000");
    }
    EXPECT_CONTAINS(status, "NoNewPrivs:\t1");
    EXPECT_CONTAINS(status, "Seccomp:\t2");
    EXPECT_LACKS(status, "Uid:\t0\t");
  }
}

TEST_P(Isolation, TheUidIsTheCallersAndNeverZero) {
  const std::string expected = std::to_string(uid() == 0 ? 1000 : uid()) + '\n';
  EXPECT_EQ(sandboxed({}, "id -un >/dev/null && id -u").out, expected);
  EXPECT_EQ(sandboxed({"--user", "77:88"}, "echo $(id -u) $(id -g)").out, "77 88\n");
}

TEST_P(Isolation, WithoutANetworkThereIsOnlyLoopback) {
  const std::string links = "sed -n 's/^ *\\([a-z0-9]*\\):.*/\\1/p' /proc/net/dev";
  const std::string fetch = "; curl -sS http://" + kPublic + "/";
  const Result none = sandboxed({"--net", "none"}, links + fetch);
  EXPECT_EQ(none.out, "lo\n") << none;
  EXPECT_TRUE(arrivals().empty());
  EXPECT_EQ(sandboxed({"--net", "host"}, links + fetch).status, 0);
  EXPECT_EQ(arrivals().size(), 1U);
}

TEST_P(Isolation, AnEmptyAllowlistReachesNothing) {
  EXPECT_EQ(sandboxed({"--allow", "a.test"}, "curl -sS http://a.test/").out, "hello from a.test\n");
  clear_logs();
  const Result blocked = sandboxed({}, "curl -sS http://a.test/ || curl -sS http://" + kPublic);
  EXPECT_NE(blocked.status, 0) << blocked;
  EXPECT_TRUE(arrivals().empty());
  EXPECT_TRUE(queries().empty());
}

TEST_P(Isolation, TheEnvironmentIsAShortList) {
  const Options caller{
      .env = {{"TOKEN", "s3cret"}, {"LC_TIME", "C"}, {"HTTPS_proxy", "http://p.test"}}};
  const Result plain = sandboxed({}, "env", caller);
  EXPECT_CONTAINS(plain.out, "LC_TIME=C");
  EXPECT_LACKS(plain.out, "s3cret");
  EXPECT_CONTAINS(sandboxed({"-e", "TOKEN"}, "env", caller).out, "TOKEN=s3cret");
  EXPECT_EQ(sandboxed({"-e", "A=b=c d"}, "echo \"$A\"").out, "b=c d\n");

  const Result all = sandboxed({"--env-all"}, "env", caller);
  EXPECT_CONTAINS(all.out, "TOKEN=s3cret");
  EXPECT_LACKS(all.out, "p.test");
  EXPECT_CONTAINS(sandboxed({"--env-all", "--net", "host"}, "env", caller).out, "p.test");
}

TEST_P(Isolation, InitGivesNothingOfTheCallersAway) {
  const Result result =
      sandboxed({"--deny", "only-in-argv.test"},
                "cat /proc/1/cmdline /proc/1/environ; ls /proc/1/fd /proc/1/root/",
                {.env = {{"TOKEN", "s3cret"}}});
  EXPECT_CONTAINS(result.out, "cordon-init");
  EXPECT_LACKS(result.out, "only-in-argv");
  EXPECT_LACKS(result.out, "s3cret");
  EXPECT_EQ(count_of(result.err, "Permission denied"), 3) << result;

  const Result own =
      sandboxed({"-e", "TOKEN=s3cret"}, "cat /proc/$$/environ; ls /proc/$$/fd /proc/$$/root/");
  EXPECT_CONTAINS(own.out, "s3cret");
  EXPECT_EQ(own.err, "");
}

TEST_P(Isolation, OnlyKeptDescriptorsAreOpen) {
  write_file(scratch() + "/data", "kept\n");
  const std::string list = "sh -c 'ls /proc/$$/fd; cat <&7' 7<../data 9<../data";
  EXPECT_EQ(sh("cordon run -- " + list).out, "0\n1\n2\n");
  EXPECT_EQ(sh("cordon run --keep-fd 7 -- " + list).out, "0\n1\n2\n7\nkept\n");

  const Result closed = sh("cordon run --keep-fd 4 -- true");
  EXPECT_EQ(closed.status, 125) << closed;
}

TEST_P(Isolation, ADirectoryIsNeverPassedIn) {
  for (const char* script :
       {"cordon run --keep-fd 7 -- echo ran 7</", "cordon run -- echo ran </"}) {
    const Result result = sh(script);
    EXPECT_EQ(result.status, 125) << result;
    EXPECT_CONTAINS(result.err, "a directory leads to");
    EXPECT_EQ(result.out, "");
  }
  EXPECT_EQ(sh("cordon run --keep-fd 7 -- echo ran 7</etc/hosts </etc/hosts").out, "ran\n");
}

TEST_P(Isolation, AFileGivenForReadingCannotBeReopenedForWriting) {
  const std::string input = write_file(scratch() + "/input", "original\n", 0666);
  const std::string command = "sh -c 'cat /dev/stdin; echo x >/proc/self/fd/0' <" + input;
  const Result result = sh("cordon run -- " + command);
  EXPECT_EQ(result.out, "original\n") << result;
  EXPECT_EQ(read_file(input), "original\n");
  must(command);
  EXPECT_EQ(read_file(input), "x\n");
}

TEST_P(Isolation, ANetworkSocketOnAStandardStreamIsRelayed) {
  Connection far = dial(kPublic, kGreetingPort);
  const Result result = sandboxed({},
                                  "read word; echo \"$word again\"; read echoed; echo \"$echoed\" "
                                  ">&2; stat -Lc %i /proc/self/fd/0 >&2",
                                  {.fds = {{0, far.fd()}, {1, far.fd()}}});
  EXPECT_CONTAINS(result.err, "hello again\n");
  const std::string hosts = must("stat -Lc %i /proc/self/fd/0", {.fds = {{0, far.fd()}}});
  ASSERT_EQ(lines_of(result.err).size(), 2U) << result;
  EXPECT_NE(lines_of(result.err)[1] + '\n', hosts);
}

TEST_P(Isolation, ASignalToTheGroupStaysInside) {
  const Result result = sh("trap 'echo hit' TERM; cordon run -- sh -c 'kill -TERM 0'; echo $?");
  EXPECT_EQ(result.out, "143\n") << result;
  EXPECT_EQ(sh("trap 'echo hit' TERM; sh -c 'kill -TERM 0'; echo $?").out, "hit\n143\n");
}

TEST_P(Isolation, KernelSettingsAreReadOnly) {
  const Result result = sandboxed(
      {}, "for f in /proc/$$/comm /proc/sys/kernel/hostname; do printf new >$f; cat $f; done");
  EXPECT_EQ(result.out, "new\ncordon\n") << result;
  EXPECT_CONTAINS(result.err, "hostname: Read-only file system");
  EXPECT_CONTAINS(sandboxed({}, "grep ' /proc/sys ' /proc/self/mountinfo").out, " ro,");
}

}  // namespace
}  // namespace cordon::lab
