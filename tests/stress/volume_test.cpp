// Many connections, sandboxes, launches and kills: none fails, and nothing is left or grows.

#include <array>
#include <csignal>
#include <random>
#include <thread>

#include "stress/stress.hpp"

namespace cordon::lab {
namespace {

using Volume = Stress;

TEST_F(Volume, ConnectionsAtOnceCarryEveryByteAndLeaveNothingHeld) {
  // The lab's name server shares a process with thousands of echoing threads, and on a busy machine
  // a look-up can time out. cordon then refuses the connections that waited for it, as it should.
  write_etc("hosts", kPublic + " a.test\n");
  const std::string count = std::to_string(sized(5000, 1000));
  // After one connection, the supervisor and the gateway have both opened their event loops.
  Process sandbox =
      spawn_sandboxed({"--allow", "a.test:7000"},
                      "probe-load echo a.test 7000 1 </dev/null >/dev/null; echo ready; "
                      "while read wave; do probe-load echo a.test 7000 " +
                          count + " </dev/null; echo end of $wave; done",
                      {.keep_stdin = true});
  ASSERT_TRUE(sandbox.wait_for_out("ready")) << sandbox.err();
  const Footprint idle = footprint(sandbox);

  std::vector<Footprint> after;
  for (int wave = 1; wave <= 4; ++wave) {
    sandbox.write(std::to_string(wave) + "\n");
    ASSERT_TRUE(sandbox.wait_for_out("end of " + std::to_string(wave), 300s)) << sandbox.err();
    ASSERT_EQ(count_of(sandbox.out(), count + " of " + count), wave)
        << sandbox.out() << sandbox.err();
    EXPECT_TRUE(wait_until([&] { return footprint(sandbox).fds <= idle.fds + 8; }));
    after.push_back(footprint(sandbox));
  }
  EXPECT_TRUE(wait_until([&] { return footprint(sandbox).fds <= after.front().fds; }));
  EXPECT_LE(after.back().resident_kib, after.front().peak_kib * 3 / 2);
  EXPECT_EQ(sandbox.err(), "");
  std::printf("resident KiB: %ld idle, %ld after one wave, %ld after four\n", idle.resident_kib,
              after.front().resident_kib, after.back().resident_kib);
}

TEST_F(Volume, SandboxesAtOnceShareOneWorkspace) {
  must("git init -q; mkdir out; touch .envrc");
  const int count = sized(100, 20);
  std::vector<Process> sandboxes;
  for (int i = 0; i < count; ++i) {
    const std::string host = "n" + std::to_string(i) + ".test";
    sandboxes.push_back(spawn_sandboxed({"--allow", host, "-e", "HOST=" + host},
                                        "echo ready; read _; curl -sS $HOST >out/$HOST",
                                        {.keep_stdin = true}));
  }
  for (const Process& sandbox : sandboxes)
    ASSERT_TRUE(sandbox.wait_for_out("ready")) << sandbox.err();
  EXPECT_EQ(list_dir(), (Args{".envrc", ".git", "out"}));
  for (Process& sandbox : sandboxes) sandbox.close_stdin();
  for (int i = 0; i < count; ++i) {
    const Result result = sandboxes[i].wait();
    const std::string host = "n" + std::to_string(i) + ".test";
    EXPECT_TRUE(result.status == 0 && result.err.empty()) << result;
    EXPECT_EQ(read_file("out/" + host), "hello from " + host + "\n");
  }
  EXPECT_EQ(list_dir(), (Args{".envrc", ".git", "out"}));
  EXPECT_TRUE(processes().empty());
}

TEST_F(Volume, LaunchesInARowLeaveNothing) {
  const std::string before = host_state();
  for (int i = 0; i < sized(2000, 100); ++i) {
    const Result result = cordon({"run", "--allow", "a.test", "--", "echo", std::to_string(i)});
    ASSERT_TRUE(result.status == 0 && result.err.empty()) << "launch " << i << result;
    ASSERT_EQ(result.out, std::to_string(i) + "\n");
    ASSERT_TRUE(processes().empty()) << "launch " << i;
  }
  EXPECT_EQ(host_state(), before);
}

class Kills : public Stress {
 protected:
  /// The process of that name, once it exists.
  static pid_t victim(const Process& supervisor, const std::string& name) {
    if (name == "cordon") return supervisor.pid();
    while (supervisor.running()) {
      for (const ProcessInfo& process : descendants_of(supervisor.pid())) {
        if (process.name == name) return process.pid;
      }
      std::this_thread::sleep_for(50us);
    }
    return 0;
  }
};

TEST_F(Kills, AtRandomMomentsLeaveNoSurvivorAndNoLeftover) {
  const Args flags{"--allow", "a.test"};
  const std::string before = host_state();
  // Up to twice a whole short run, so that the kills fall before, during and after the set-up.
  const auto span = 2 * sandboxed(flags, "true").elapsed.count();
  std::mt19937 random;
  int early = 0;
  const int rounds = sized(1000, 90);
  for (int round = 0; round < rounds; ++round) {
    const std::chrono::microseconds delay(random() % span);
    const std::string name = std::array{"cordon", "cordon-gateway", "cordon-init"}[round % 3];
    SCOPED_TRACE(testing::Message() << name << " after " << delay.count() << " us");
    Process sandbox = spawn_sandboxed(
        flags, "echo started; setsid sleep 999 & curl -s a.test/bytes/999999 >~/file; sleep 999");
    std::this_thread::sleep_for(delay);
    const pid_t pid = victim(sandbox, name);
    ASSERT_GT(pid, 0) << sandbox.wait();
    ::kill(pid, SIGKILL);
    const Result result = sandbox.wait();
    ASSERT_TRUE(result.status != 0 && !result.timed_out) << result;
    ASSERT_EQ(testing::PrintToString(survivors(kPatience)), "{}");
    early += result.out.empty() ? 1 : 0;
  }
  EXPECT_EQ(host_state(), before);
  std::printf("%d of %d kills came before the command had started\n", early, rounds);
}

}  // namespace
}  // namespace cordon::lab
