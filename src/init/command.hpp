#pragma once

#include <sys/types.h>

#include <span>

#include "cordon/confine/status.hpp"
#include "cordon/init/init.hpp"

// What init does for the first command, and a monitor for each further one. A monitor has no heap,
// so NOTHING HERE MAY ALLOCATE OR THROW.
namespace cordon::init {

struct Program {
  std::span<char*> arguments;  ///< A null follows the last.
  char** variables;
  std::span<const sock_filter> users_filter;
  bool is_file_call = false;
};

/// A step that failed with an errno, if `step` isn't null.
struct Failure {
  const char* step = nullptr;
  int error = 0;
};

struct StartedCommand {
  pid_t pid = -1;
  int exec_error = 0;  ///< Why execve failed; the process has then exited with 126 or 127.
  Failure failure;
};

/// A new pty, which is the controlling terminal of this process's session.
struct PrivateTerminal {
  /// Without `modes` it has the usual ones. On failure: false, with errno set.
  bool open(const termios* modes, const winsize& size);

  sys::Fd master;
  sys::Fd slave;
};

/// Starts the program in a process group of its own, in the foreground of `terminal` if that isn't
/// -1. It gets this process's descriptors, bar those that are close-on-exec.
StartedCommand start_command(const Program& program, const CallerState& caller, int terminal);

/// Carries out a kSignal or kSignalGroup.
void pass_signal(const confine::Status& order, pid_t command, int terminal_master);

}  // namespace cordon::init
