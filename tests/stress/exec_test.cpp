// Many commands in one named sandbox.

#include <optional>

#include "stress/stress.hpp"

namespace cordon::lab {
namespace {

class Execs : public Stress {
 protected:
  void SetUp() override {
    sandbox_ = spawn_cordon({"start", "work", "--foreground", "--json", "--allow", "a.test"});
    ASSERT_TRUE(sandbox_->wait_for_out("\n")) << sandbox_->err();
    // The gateway may still be opening its event loop, from which it then confirms a change.
    must("cordon deny work b.test");
    idle_ = footprint(*sandbox_);
  }

  /// Once as few processes and descriptors are left as before the first command.
  Footprint settled() {
    Footprint now;
    EXPECT_TRUE(wait_until([&] {
      now = footprint(*sandbox_);
      return now.fds <= idle_.fds && std::ssize(processes()) == idle_.processes;
    })) << now.fds
        << " descriptors, from " << idle_.fds << "; " << processes().size() << " processes";
    return now;
  }

  /// Each kind of end in turn.
  void one(int number) {
    const std::string text = std::to_string(number);
    if (number % 100 == 1) {
      ASSERT_EQ(cordon({"exec", "work", "--timeout", "1ms", "sh", "-c", "setsid sleep 600 & wait"})
                    .status,
                124);
    } else if (number % 100 == 2) {
      ASSERT_EQ(cordon({"exec", "work", "no-such-program"}).status, 127);
    } else if (number % 100 == 3) {
      Process killed = spawn_cordon({"exec", "work", "sh", "-c", "echo up; sleep 600"});
      ASSERT_TRUE(killed.wait_for_out("up"));
    } else {
      const Result result = cordon({"exec", "work", "cat"}, {.input = text});
      ASSERT_TRUE(result.status == 0 && result.out == text && result.err.empty())
          << number << result;
    }
  }

  void wave(int count) {
    std::vector<Process> commands;
    for (int i = 0; i < count; ++i) {
      commands.push_back(
          spawn_cordon({"exec", "work", "sh", "-c", "echo up; read a; echo $a; exit $((a % 100))"},
                       {.keep_stdin = true}));
    }
    for (const Process& command : commands)
      ASSERT_TRUE(command.wait_for_out("up")) << command.err();
    for (int i = 0; i < count; ++i) commands[i].write(std::to_string(i) + "\n");
    for (int i = 0; i < count; ++i) {
      const Result result = commands[i].wait();
      ASSERT_EQ(result.out, "up\n" + std::to_string(i) + "\n") << result;
      ASSERT_EQ(result.status, i % 100);
    }
  }

  std::optional<Process> sandbox_;
  Footprint idle_;
};

TEST_F(Execs, InARowLeaveNothing) {
  for (int i = 0; i < 100; ++i) ASSERT_NO_FATAL_FAILURE(one(i));
  const Footprint warm = settled();
  for (int i = 0; i < sized(10'000, 200); ++i) ASSERT_NO_FATAL_FAILURE(one(i));
  EXPECT_LT(settled().resident_kib, warm.resident_kib + 512);
}

TEST_F(Execs, AtOnceLeaveNothing) {
  ASSERT_NO_FATAL_FAILURE(wave(sized(200, 50)));
  const Footprint warm = settled();
  for (int i = 0; i < sized(5, 1); ++i) ASSERT_NO_FATAL_FAILURE(wave(sized(200, 50)));
  EXPECT_LT(settled().resident_kib, warm.resident_kib + 1024);
}

}  // namespace
}  // namespace cordon::lab
