#include "cordon/sys/process.hpp"

#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "cordon/sys/error.hpp"

namespace cordon::sys {
namespace {

constexpr int kUncaughtException = 125;

long clone_process(std::uint64_t namespaces, int cgroup, int& pidfd) {
  // Container runtimes refuse clone3, so it is used only for what clone can't do.
  if (cgroup < 0) {
    return ::syscall(SYS_clone, namespaces | CLONE_PIDFD | SIGCHLD, nullptr, &pidfd, 0, 0);
  }
  clone_args args{.flags = namespaces | CLONE_PIDFD | CLONE_INTO_CGROUP,
                  .pidfd = reinterpret_cast<std::uintptr_t>(&pidfd),
                  .exit_signal = SIGCHLD,
                  .cgroup = static_cast<std::uint64_t>(cgroup)};
  return ::syscall(SYS_clone3, &args, sizeof args);
}

}  // namespace

Child Child::start(const std::function<int()>& body, std::uint64_t namespaces, int cgroup) {
  int pidfd = -1;
  const long pid = check(clone_process(namespaces, cgroup, pidfd), "start a process");
  if (pid > 0) return {static_cast<pid_t>(pid), Fd(pidfd)};
  try {
    ::_exit(body());
  } catch (...) {
    ::_exit(kUncaughtException);
  }
}

Child::~Child() {
  if (!pidfd_ || status_) return;
  signal(SIGKILL);
  wait();
}

void Child::signal(int number) const {
  ::syscall(SYS_pidfd_send_signal, pidfd_.get(), number, nullptr, 0);
}

int Child::wait() {
  if (!status_) {
    int status = SIGKILL;
    TEMP_FAILURE_RETRY(::waitpid(pid_, &status, 0));
    status_ = status;
  }
  return *status_;
}

void die_with_parent() { check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a process to its parent"); }

int exit_code_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

std::uint64_t raise_fd_limit() {
  rlimit limit{};
  check(::getrlimit(RLIMIT_NOFILE, &limit), "read the descriptor limit");
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace cordon::sys
