// A command that abuses the gateway gets refusals, and costs the host a bounded amount.

#include <sys/resource.h>

#include "stress/stress.hpp"

namespace cordon::lab {
namespace {

class Abuse : public Stress {
 protected:
  /// Above the sum of the limits that docs/gateway.md states.
  static constexpr long kMemoryBoundKib = 128L * 1024;

  void expect_bounded_until_its_time_out(const std::string& load) {
    const std::chrono::seconds timeout(sized(15, 2));
    Process sandbox = spawn_sandboxed(
        {"--allow", "*.a.test,a.test,a.test:7000", "--timeout", std::to_string(timeout.count())},
        load, {.keep_stdin = true});
    Footprint most;
    wait_until([&] {
      const Footprint now = footprint(sandbox);
      most.processes = std::max(most.processes, now.processes);
      most.peak_kib = std::max(most.peak_kib, now.peak_kib);
      return !sandbox.running();
    });
    const Result result = sandbox.wait();
    EXPECT_EQ(result.status, 124) << result;
    EXPECT_LT(result.elapsed, timeout + 10s);
    EXPECT_LT(most.peak_kib, kMemoryBoundKib);
    EXPECT_LE(most.processes, 4);
    EXPECT_LT(lines_of(result.err).size(), 50U) << result;
    EXPECT_TRUE(survivors().empty());
    std::printf("peak %ld KiB; ended %.2f s after the time-out\n", most.peak_kib,
                std::chrono::duration<double>(result.elapsed - timeout).count());
  }

  /// Runs each line that it is sent, so that a test can interleave load and checks.
  Process start_shell(const Args& flags, Options options = {}) {
    options.keep_stdin = true;
    return spawn_cordon(Args{"run"} + flags + Args{"--", "sh"}, options);
  }

  std::string ask(Process& shell, const std::string& command, Duration limit = kPatience) {
    const std::size_t start = shell.out().size();
    const std::string mark = "<" + std::to_string(start) + ">";
    shell.write("{ " + command + "\n} </dev/null; printf '" + mark + "'\n");
    EXPECT_TRUE(shell.wait_for_out(mark, limit)) << command << "\n" << shell.err();
    const std::string out = shell.out();
    return out.substr(start, out.rfind(mark) - start);
  }
};

TEST_F(Abuse, DnsFlood) {
  expect_bounded_until_its_time_out("probe-load flood a.test 0 0 & probe-load flood b.test 0 0");
  EXPECT_TRUE(queries().empty());
}

TEST_F(Abuse, ConnectionsHeldOpen) {
  expect_bounded_until_its_time_out("probe-load hold a.test 7000 " +
                                    std::to_string(sized(5000, 500)));
}

TEST_F(Abuse, ConnectionsThatAreNeverRead) {
  expect_bounded_until_its_time_out("probe-load stuff a.test 7000 " +
                                    std::to_string(sized(100, 10)));
}

TEST_F(Abuse, AByteASecond) {
  expect_bounded_until_its_time_out("probe-load drip a.test 80 " +
                                    std::to_string(sized(5000, 500)));
}

TEST_F(Abuse, AMillionNamesUseUpTheAddressesUntilTheyExpire) {
  Process shell = start_shell({"--allow", "*.a.test"});
  ASSERT_EQ(ask(shell, "curl -sS known.a.test"), "hello from known.a.test\n");
  clear_logs();

  const std::string load = ask(shell, "probe-load names a.test 0 70000", 240s);
  ASSERT_CONTAINS(load, " of 70000") << shell.err();
  EXPECT_GT(std::stoi(load), 60'000);
  EXPECT_LT(std::stoi(load), 70'000);
  EXPECT_TRUE(queries().empty());
  EXPECT_EQ(ask(shell, "curl -s new.a.test; echo $?"), "6\n");
  EXPECT_EQ(ask(shell, "curl -sS known.a.test"), "hello from known.a.test\n");
  EXPECT_CONTAINS(shell.err(), "cordon:");
  EXPECT_LT(footprint(shell).peak_kib, kMemoryBoundKib);
  if (short_form()) return;

  EXPECT_CONTAINS(ask(shell, "probe-load names a.test 0 1000000", 900s), " of 1000000");
  EXPECT_LT(footprint(shell).peak_kib, kMemoryBoundKib);
  // An address is held for five minutes.
  EXPECT_EQ(ask(shell, "until curl -s new.a.test; do sleep 5; done", 400s),
            "hello from new.a.test\n");
}

TEST_F(Abuse, RunningOutOfDescriptorsGivesRefusalsThenRecovery) {
  const Options few{.before_exec = [] {
    const rlimit limit{256, 256};
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }};
  Process shell = start_shell({"--allow", "a.test,a.test:7000"}, few);
  for (int round = 0; round < 3; ++round) {
    // The command has room for 240 sockets, but relaying each takes two.
    const std::string load = ask(shell, "probe-load hold a.test 7000 240");
    ASSERT_CONTAINS(load, " of 240") << shell.err();
    EXPECT_GT(std::stoi(load), 0);
    EXPECT_LT(std::stoi(load), 240);
    EXPECT_TRUE(wait_until([&] { return ask(shell, "curl -s a.test") == "hello from a.test\n"; }));
  }
  EXPECT_CONTAINS(shell.err(), "cordon:");
}

TEST_F(Abuse, ASlowNameOrADeadOriginStallsNoOtherConnection) {
  set_dns("slow.a.test", {{.code = kNoReply}});
  set_address("dead.a.test", kSilent);
  write_etc("resolv.conf", "options timeout:30 attempts:5\nnameserver " + kNameServer + "\n");
  Process shell = start_shell({"--allow", "*.a.test"});
  ask(shell,
      "for host in slow dead; do "
      "curl -sZ --parallel-immediate \"$host.a.test/[1-50]\" 2>/dev/null & done");
  ASSERT_TRUE(
      wait_until([&] { return was_looked_up("slow.a.test") && was_looked_up("dead.a.test"); }));

  EXPECT_EQ(count_of(ask(shell, "curl -sS 'n[1-20].a.test'"), "hello from"), 20);
  // Had they waited their turn, the others would have been given up on by now.
  EXPECT_EQ(shell.err(), "");
}

}  // namespace
}  // namespace cordon::lab
