#pragma once

#include "cordon/init/init.hpp"

// What the supervisor's process has from its caller.
namespace cordon::supervisor {

/// The signals that are passed on to the command.
sigset_t forwarded_signals();

/// Those of them that ask for the run's end: TERM, INT, HUP and QUIT, unless the caller ignores
/// one.
sigset_t ending_signals();

/// Raises the limit on open files, and throws SetupError unless that leaves room for `count` beside
/// cordon's usual ones. Asked up front, since a search takes what it can't open for absent.
void require_open_files(std::size_t count);

/// Blocks the forwarded signals and those that would interrupt cordon's own work, and raises the
/// limit on open files. Returns what was there before. Throws SetupError.
init::CallerState take_over_process();

/// Once the children are forked, and before any thread starts: gives up what only a launch needs.
/// One that `steers` a named sandbox can still enter its network namespaces.
void confine_supervisor(bool steers = false);

/// Sends SIGTSTP to `target` (0: this process's group), and returns once this process has been
/// continued, with a SIGCONT pending.
void stop_like_a_job(pid_t target);

/// In a forked child: overwrites the caller's arguments and environment, which may hold
/// credentials, leaving `title` for ps(1).
void replace_arguments(std::string_view title);

}  // namespace cordon::supervisor
