#include "process_state.hpp"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string>

#include "cordon/confine/capabilities.hpp"
#include "cordon/confine/seccomp.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/process.hpp"

namespace cordon::supervisor {

sigset_t forwarded_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGABRT,
                           SIGWINCH, SIGTSTP, SIGCONT, SIGURG, SIGPWR, SIGVTALRM, SIGIO}) {
    ::sigaddset(&signals, number);
  }
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) ::sigaddset(&signals, number);
  return signals;
}

sigset_t ending_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    struct sigaction action = {};
    ::sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) ::sigaddset(&signals, number);
  }
  return signals;
}

void require_open_files(std::size_t count) {
  constexpr std::size_t kForOwnWork = 48;
  const std::uint64_t limit = sys::raise_fd_limit();
  if (limit >= count + kForOwnWork) return;
  throw sys::SetupError("start", "the limit on open files is " + std::to_string(limit),
                        "raise it (ulimit -n " + std::to_string(count + 1024) + ')');
}

init::CallerState take_over_process() {
  init::CallerState before{};
  ::getrlimit(RLIMIT_NOFILE, &before.open_files);
  require_open_files(0);
  sigset_t blocked = forwarded_signals();
  for (const int number : {SIGCHLD, SIGPIPE, SIGXFSZ, SIGTTIN, SIGTTOU})
    ::sigaddset(&blocked, number);
  ::sigprocmask(SIG_BLOCK, &blocked, &before.blocked);
  before.ignores_children = ::signal(SIGCHLD, SIG_DFL) == SIG_IGN;
  return before;
}

void confine_supervisor(bool steers) {
  confine::keep_only_file_capabilities();
  using enum confine::ShippedFilter;
  confine::load_filter(confine::shipped_filter(steers ? kSteeringSupervisor : kSupervisor));
}

void stop_like_a_job(pid_t target) {
  sigset_t stop;
  ::sigemptyset(&stop);
  ::sigaddset(&stop, SIGTSTP);
  ::kill(target, SIGTSTP);
  ::pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  ::pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  // With no shell to continue it, the kernel doesn't stop this process, and no SIGCONT comes.
  sigset_t pending;
  if (::sigpending(&pending) == 0 && ::sigismember(&pending, SIGCONT) == 0)
    ::kill(::getpid(), SIGCONT);
}

void replace_arguments(std::string_view title) {
  // The kernel lays the arguments, the environment and the executable's name end to end.
  char* const first = program_invocation_name;
  char* const last = reinterpret_cast<char*>(::getauxval(AT_EXECFN));  // NOLINT: it is an address
  if (first < last) {
    ::explicit_bzero(first, last - first);
    title.copy(first, last - first - 1);
  }
  ::clearenv();
  ::prctl(PR_SET_NAME, first);
}

}  // namespace cordon::supervisor
