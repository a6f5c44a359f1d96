// Runs a command with its output discarded, and prints the seconds from spawn to exit. Timing from
// this small process keeps the cost of the benchmark's own fork out of the figure.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>

#include "cordon/sys/process.hpp"

int main(int /*argc*/, char** argv) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

  const auto start = std::chrono::steady_clock::now();
  pid_t child = 0;
  if (::posix_spawnp(&child, argv[1], &actions, nullptr, argv + 1, environ) != 0) return 127;
  int status = 0;
  ::waitpid(child, &status, 0);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("%.6f\n", time.count());
  return cordon::sys::exit_code_of(status);
}
