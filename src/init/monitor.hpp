#pragma once

#include <sys/types.h>

#include <chrono>

namespace cordon::init {

/// All that init remembers once the command runs. A descriptor may be -1.
struct Monitored {
  pid_t command;                      ///< -1: none.
  std::chrono::milliseconds timeout;  ///< 0: none.
  int supervisor;
  int socket_requests;
  int exec_requests;
  int terminal_master;
  int guarded_calls;  ///< The listener of guard-init.json and nested-sandbox.json.
};

/// Reaps, passes signals on, keeps the time and starts further commands, until the sandbox ends.
/// First it discards this process's heap and stack, which are copies of the supervisor's and hold
/// the caller's secrets.
[[noreturn]] void monitor_command(const Monitored& monitored);

}  // namespace cordon::init
