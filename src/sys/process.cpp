#include "cordon/sys/process.hpp"

#include <linux/sched.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <string>

#include "cordon/sys/error.hpp"
#include "cordon/sys/exit_codes.hpp"

namespace cordon::sys {
namespace {

long clone_process(std::uint64_t namespaces, int cgroup, int& pidfd) {
  // Container runtimes refuse clone3, so it is used only for what clone can't do.
  if (cgroup < 0) {
    return ::syscall(SYS_clone, namespaces | CLONE_PIDFD | SIGCHLD, nullptr, &pidfd, 0, 0);
  }
  clone_args args{.flags = namespaces | CLONE_PIDFD | CLONE_INTO_CGROUP,
                  .pidfd = reinterpret_cast<std::uintptr_t>(&pidfd),
                  .exit_signal = (namespaces & CLONE_PARENT) != 0 ? 0U : SIGCHLD,
                  .cgroup = static_cast<std::uint64_t>(cgroup)};
  return ::syscall(SYS_clone3, &args, sizeof args);
}

[[noreturn]] void live_as_child(const std::function<int()>& body) {
  try {
    ::_exit(body());
  } catch (...) {
    ::_exit(kExitFailure);
  }
}

void nudge(auto set_affinity, auto task) {
  cpu_set_t allowed;
  const int here = ::sched_getcpu();
  if (here < 0 || ::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(here, &others);
  if (set_affinity(task, sizeof others, &others) == 0) set_affinity(task, sizeof allowed, &allowed);
}

}  // namespace

Child Child::start(const std::function<int()>& body, std::uint64_t namespaces, int cgroup) {
  int pidfd = -1;
  const long pid = clone_process(namespaces, cgroup, pidfd);
  if (pid < 0) fail_to_start("start a process", errno);
  if (pid > 0) return {static_cast<pid_t>(pid), Fd(pidfd)};
  live_as_child(body);
}

// This process can't leave its own user namespace, and none can move into a new PID namespace. So a
// go-between joins the one, and forks a sibling into the other. It borrows this process's memory,
// which is how it answers.
Child Child::start_beside(const Child& resident, const std::function<int()>& body,
                          std::uint64_t namespaces, int cgroup) {
  volatile long pid = -1;
  volatile int error = ECHILD;
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  const pid_t go_between = ::vfork();
  if (go_between == 0) {
    int unshared_pidfd = -1;
    if (::setns(resident.pidfd(), CLONE_NEWUSER) == 0) {
      pid = clone_process(namespaces | CLONE_PARENT, cgroup, unshared_pidfd);
    }
    if (pid == 0) live_as_child(body);
    error = errno;
    ::_exit(0);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  if (go_between < 0) fail_to_start("start a process", errno);
  ::waitpid(go_between, nullptr, 0);
  if (pid < 0) fail_to_start("start a process", error);
  return adopt(static_cast<pid_t>(pid));
}

Child Child::spawn(const std::function<void()>& execute) {
  std::exception_ptr failure;
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  const pid_t pid = ::vfork();
  if (pid == 0) {
    try {
      execute();
    } catch (...) {
      failure = std::current_exception();
    }
    ::_exit(kExitFailure);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  if (pid < 0) fail_to_start("start a process", errno);
  Child child = adopt(pid);
  if (failure) std::rethrow_exception(failure);
  return child;
}

Child Child::adopt(pid_t pid) {
  Child child(pid, Fd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))));
  if (child.pidfd_) return child;
  const int error = errno;
  ::kill(pid, SIGKILL);
  child.wait();
  fail("start a process", error);
}

Child::~Child() { end(); }

void Child::end() {
  constexpr int kPatienceMs = 3000;
  if (!pidfd_ || status_) return;
  signal(SIGKILL);
  pollfd ended{.fd = pidfd_.get(), .events = POLLIN};
  if (TEMP_FAILURE_RETRY(::poll(&ended, 1, kPatienceMs)) == 0) status_ = SIGKILL;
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

void fail_to_start(std::string_view step, int error_number) {
  if (error_number != EAGAIN) fail(step, error_number);
  throw SetupError(std::string(step), "the limit on processes is reached",
                   "raise it (ulimit -u, or the cgroup's pids.max)", error_number);
}

void die_with_parent() { check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a process to its parent"); }

void nudge_to_another_cpu(pid_t pid) { nudge(::sched_setaffinity, pid); }

void nudge_to_another_cpu(std::thread& thread) {
  nudge(::pthread_setaffinity_np, thread.native_handle());
}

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
