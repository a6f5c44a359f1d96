// A running sandbox under many rule changes, many questions and a reader that has stalled.

#include <csignal>

#include "e2e/gateway_fixture.hpp"
#include "stress/stress.hpp"

namespace cordon::lab {
namespace {

class LiveVolume : public Stress {
 protected:
  Process start(const Args& flags, const std::string& script) {
    Process sandbox =
        spawn_sandboxed(Args{"--name", "work", "-q"} + flags, script, {.limit = 900s});
    EXPECT_TRUE(sandbox.wait_for_out("ready")) << sandbox.err();
    return sandbox;
  }
};

TEST_F(LiveVolume, RuleChangesBreakNothingThatStaysAllowed) {
  write_etc("hosts", kPublic + " a.test\n");
  // One connection carries checked bytes throughout, and new ones are made beside it.
  Process sandbox = start({"--allow", "a.test:7000,11.0.0.11:7001"}, with_sockets(R"(
import os, time
s = dial('a.test', 7000); print('ready')
while not os.path.exists('done'):
    block = os.urandom(1 << 15)
    s.sendall(block)
    got = b''
    while len(got) < len(block): got += s.recv(1 << 20) or sys.exit('cut')
    assert got == block
    with dial('11.0.0.11', 7001) as other: assert other.recv(1) == b'h'
    time.sleep(0.005)
print('intact', dial('h0.test', 7001).recv(5).decode())
)"));
  Footprint early;
  const int count = sized(1000, 100);
  for (int n = 0; n < count; ++n) {
    const std::string number = std::to_string(n);
    const std::string address = "11.7." + std::to_string(n / 200) + "." + std::to_string(n % 200);
    const Args changes[] = {{"allow", "work", "h" + number + ".test:7001"},
                            {"allow", "work", address + ":" + std::to_string(8000 + n)},
                            {"deny", "work", address},
                            {"deny", "work", "d" + number + ".test"}};
    const Result result = cordon(changes[n % 4]);
    ASSERT_EQ(result.status, 0) << result;
    ASSERT_EQ(result.err, "");
    if (n == 10) early = footprint(sandbox);
  }
  EXPECT_TRUE(wait_until([&] { return footprint(sandbox).fds <= early.fds + 4; }));
  EXPECT_EQ(footprint(sandbox).processes, early.processes);
  write_file("done", "");
  const Result result = sandbox.wait();
  EXPECT_EQ(result.out, "ready\nintact hello\n") << result;
}

TEST_F(LiveVolume, QuestionsAndAStalledReaderStayBounded) {
  const std::string events = scratch() + "/events.jsonl";
  Process sandbox =
      start({"--ask", "--ask-timeout", "1h", "--allow", "a.test:7001", "--events", events},
            with_sockets(R"(
import os, resource, time
def wait_for(name):
    while not os.path.exists(name): time.sleep(0.01)
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
print('ready'); wait_for('go')
held = [socket.socket() for n in range(1200)]
for n, s in enumerate(held):
    s.setblocking(False); s.connect_ex(('q%d.test' % n, 80))
for n in range(3000): attempt('db%d.internal' % n, 80)
print('meanwhile', dial('a.test', 7001).recv(5).decode()); wait_for('done')
)"));
  Process reader = spawn_cordon({"watch", "work"});
  ASSERT_TRUE(reader.wait_for_out("running"));
  reader.signal(SIGSTOP);
  const Footprint idle = footprint(sandbox);
  write_file("go", "");
  ASSERT_TRUE(sandbox.wait_for_out("meanwhile hello", 300s)) << sandbox.err();
  const auto questions = [&] { return count_of(read_file(events), R"("event":"question")"); };
  EXPECT_TRUE(wait_until([&] { return questions() >= 1024; }));
  EXPECT_EQ(questions(), 1024);
  EXPECT_FALSE(was_looked_up("q0.test"));
  const Footprint loaded = footprint(sandbox);
  EXPECT_LT(loaded.resident_kib - idle.resident_kib, 32 << 10);
  EXPECT_LT(loaded.fds, idle.fds + 16);
  std::printf("resident KiB: %ld idle, %ld with 1,024 questions\n", idle.resident_kib,
              loaded.resident_kib);

  reader.signal(SIGCONT);
  EXPECT_TRUE(reader.wait_for_out("events were lost"));
  EXPECT_EQ(cordon({"deny", "work", "*.test"}).status, 0);
  EXPECT_TRUE(
      wait_until([&] { return count_of(read_file(events), R"("answer":"denied")") == 1024; }));
  write_file("done", "");
  EXPECT_EQ(sandbox.wait().status, 0);
}

}  // namespace
}  // namespace cordon::lab
