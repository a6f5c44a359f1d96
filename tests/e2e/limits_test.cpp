// Limits without a cgroup: rlimits and the watchdog. tests/guest has those with one.

#include <csignal>
#include <nlohmann/json.hpp>

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

const Args kBestEffort = {"--limits", "best-effort"};

class Limits : public EachCaller {
 protected:
  // Whatever cgroups this machine has, cordon is to find none.
  void SetUp() override { must("mount -t tmpfs none /sys/fs/cgroup", {.as = Caller::kRoot}); }

  Result limited(const Args& flags, const std::string& script) {
    return sandboxed(Args{"--net", "none", "--report", scratch() + "/report.json"} + flags, script);
  }

  Result with_memory(const std::string& size, const std::string& script) {
    return limited(kBestEffort + Args{"--memory", size}, script);
  }

  nlohmann::json report() { return nlohmann::json::parse(read_file(scratch() + "/report.json")); }
  std::string enforcer(const char* limit) { return report()["limits"][limit]["enforcedBy"]; }
};
LAB_FOR_EACH_CALLER(Limits);

TEST_P(Limits, WrittenLimitThatTheKernelCannotEnforceStopsTheLaunch) {
  for (const auto& [flag, value] : {std::pair{"--memory", "64m"}, {"--cpus", "1.5"}}) {
    const Result refused = limited({flag, value}, "touch ran");
    EXPECT_EQ(refused.status, 125) << refused;
    EXPECT_CONTAINS(refused.err, std::string("cannot enforce ") + flag + ' ' + value);
    EXPECT_CONTAINS(refused.err, "--limits best-effort");
    EXPECT_FALSE(exists("ran"));
  }
  EXPECT_EQ(limited({"--memory", "none", "--cpus", "0"}, "touch ran").status, 0);
  EXPECT_TRUE(exists("ran"));
}

TEST_P(Limits, DefaultsAreSilentAndClaimOnlyWhatHolds) {
  const Result result = limited({}, "prlimit --nproc --output HARD --noheadings --raw");
  EXPECT_EQ(result.err, "");
  EXPECT_LE(std::stol(result.out), 4097);
  EXPECT_EQ(enforcer("pids"), "rlimit");
  EXPECT_EQ(enforcer("memory"), "none");
}

TEST_P(Limits, BestEffortSaysInOneLineWhatStandsIn) {
  const Result result =
      limited(kBestEffort + Args{"--memory", "1g", "--cpus", "1", "--pids", "64"}, "nproc");
  EXPECT_EQ(result.out, "1\n") << result;
  EXPECT_EQ(lines_of(result.err).size(), 1U) << result;
  EXPECT_CONTAINS(result.err,
                  "--memory 1g by a watchdog, --cpus 1 by CPU affinity and a watchdog, --pids 64 "
                  "by an rlimit");
  EXPECT_EQ(enforcer("memory"), "watchdog");
}

TEST_P(Limits, RlimitRefusesTheForkPastTheLimitAndSaysSo) {
  const Result within = limited({"--pids", "8"}, "exec probe-consume forks 5");
  EXPECT_EQ(within.status, 0) << within;
  EXPECT_EQ(within.err, "");

  const Result past = limited({"--pids", "8"}, "ulimit -p 1000; exec probe-consume forks 50");
  EXPECT_EQ(past.out, "started 7\n") << past;
  EXPECT_CONTAINS(past.err, "the limit of 8 processes and threads; raise it with --pids 16");
  EXPECT_CONTAINS(past.err, "forks may have been refused");
  EXPECT_EQ(limited({"--pids", "1"}, "exec sleep 0.2").err, "");
}

TEST_P(Limits, AHintOffersNoMoreThanTheCeilingGrants) {
  const std::string ceiling = write_file(scratch() + "/c.json", R"({"limits": {
      "memory": "80m", "pids": 12, "timeout": "300ms", "enforce": "best-effort"}})");
  const Args under = {"--ceiling", ceiling};
  const std::string no_more = "; the ceiling " + ceiling + " grants no more";
  EXPECT_CONTAINS(sandboxed(under, "sleep 600").err, "timed out after 300ms" + no_more);
  EXPECT_CONTAINS(sandboxed(under + Args{"--timeout", "200ms"}, "sleep 600").err,
                  "; allow more with --timeout");

  write_file(ceiling, R"({"limits": {"memory": "80m", "pids": 12, "enforce": "best-effort"}})");
  const std::string forks = "exec probe-consume forks 50";
  EXPECT_CONTAINS(sandboxed(under, forks).err, "12 processes and threads" + no_more);
  EXPECT_CONTAINS(sandboxed(under + Args{"--pids", "8"}, forks).err, "raise it with --pids 12");
  const std::string fills = "probe-consume private 96 600";
  EXPECT_CONTAINS(sandboxed(under, fills).err, "/tmp and HOME" + no_more);
  EXPECT_CONTAINS(sandboxed(under + Args{"--memory", "64m", "--limits", "best-effort"}, fills).err,
                  "raise it with --memory 80m");
}

TEST_P(Limits, AHintSaysWhenACeilingMustGrantItsFlag) {
  const std::string ceiling = scratch() + "/c.json";
  const std::string proviso = ", if the ceiling " + ceiling + " grants it\n";
  const auto under = [&](const std::string& grants, const std::string& script) {
    return sandboxed({"--ceiling", write_file(ceiling, grants)}, script).err;
  };
  EXPECT_CONTAINS(under(R"({"limits": {"memory": "80m"}})", "true"), "best-effort" + proviso);
  EXPECT_CONTAINS(under(R"({"filesystem": {"exec": ["ls"]}})", "true"), "--exec sh" + proviso);
  must("git init -q");
  const std::string adds_remote = "git remote add f https://a.test/f";
  EXPECT_CONTAINS(under("{}", adds_remote), "--rw .git/config" + proviso);
  EXPECT_CONTAINS(sandboxed({}, adds_remote).err, "--rw .git/config\n");
}

TEST_P(Limits, SandboxesDoNotShareAProcessLimit) {
  const Process full = spawn_sandboxed({"--pids", "8"}, "exec probe-consume forks 7 600");
  ASSERT_TRUE(full.wait_for_out("started 7"));
  EXPECT_EQ(limited({"--pids", "8"}, "exec probe-consume forks 7").status, 0);
}

TEST_P(Limits, WatchdogKillsForEveryKindOfMemory) {
  for (const char* script : {
           "probe-consume private 96 600",
           "probe-consume shared 96 600",
           "probe-consume memfd 96 600",
           "probe-consume private 40 600 & probe-consume private 40 600",
           "fallocate -l 20m /tmp/a; fallocate -l 20m ~/b; probe-consume private 40 600",
       }) {
    const Result result = with_memory("64m", script);
    EXPECT_EQ(result.status, 128 + SIGKILL) << script << result;
    EXPECT_CONTAINS(result.err, "raise it with --memory 128m");
    EXPECT_EQ(report()["outcome"], "oom");
    EXPECT_TRUE(survivors().empty());
  }
}

TEST_P(Limits, WatchdogCountsEachPageOnce) {
  for (const std::string kind : {"copies", "vfork", "scratch", "shared"}) {
    const Result result = with_memory("64m", "probe-consume " + kind + " 40 0.25");
    EXPECT_EQ(result.out, "kept\n") << kind << result;
  }
}

TEST_P(Limits, AddressSpaceIsNotLimited) {
  const Result result = with_memory("256m", "probe-consume reserve 64 && node -p 6*7");
  EXPECT_EQ(result.out, "kept\n42\n") << result;
}

TEST_P(Limits, PrivateFilesCannotOutgrowTheMemoryLimit) {
  EXPECT_EQ(with_memory("32m", "head -c 16m /dev/zero >/tmp/a").status, 0);
  const Result result = with_memory("32m", "head -c 48m /dev/zero >/tmp/a");
  EXPECT_NE(result.status, 0);
  EXPECT_CONTAINS(result.err, "raise it with --memory 64m");
}

// A busy machine only lowers the share, so this holds there too.
TEST_P(Limits, WatchdogHoldsAFractionOfACpuUnseenByJobControl) {
  const Result result = limited(kBestEffort + Args{"--cpus", "0.25"},
                                "exec bash -c 'set -m; probe-consume spin 600; exit $?'");
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_LE(std::stoi(result.out), 40);
  EXPECT_LACKS(result.err, "Stopped");
}

// In a user namespace with no other id to switch to, root's command keeps root's uid.
TEST_P(Limits, WatchdogCountsProcessesWhereAnRlimitWouldNotBind) {
  const Args as_root = {"unshare", "--map-root-user", "cordon", "run", "--pids", "8"};
  const Result refused = run(as_root + Args{"true"});
  EXPECT_EQ(refused.status, 125) << refused;
  EXPECT_CONTAINS(refused.err, "cannot enforce --pids 8");

  EXPECT_EQ(run(as_root + kBestEffort + Args{"probe-consume", "forks", "7", "0.1"}).status, 0);
  const Result killed = run(as_root + kBestEffort + Args{"probe-consume", "forks", "20", "600"});
  EXPECT_EQ(killed.status, 128 + SIGKILL) << killed;
  EXPECT_CONTAINS(killed.err, "raise it with --pids 16");
}

}  // namespace
}  // namespace cordon::lab
