// Init while the sandbox runs. The heap is gone by then, so NOTHING HERE MAY ALLOCATE OR THROW.

#include "monitor.hpp"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "command.hpp"
#include "cordon/confine/status.hpp"
#include "cordon/init/exec.hpp"
#include "cordon/init/init.hpp"
#include "cordon/sys/channel.hpp"
#include "cordon/sys/error.hpp"
#include "exec_monitor.hpp"

extern "C" void* __libc_stack_end;  // NOLINT: the C library's name for where main's stack begins

namespace cordon::init {
namespace {

using Clock = std::chrono::steady_clock;
using Kind = confine::Status::Kind;

/// Whether the task is in a PID namespace below this one, where it can't address this process.
bool in_nested_pid_namespace(unsigned task) {
  char path[32];
  std::snprintf(path, sizeof path, "/proc/%u/status", task);
  const sys::Fd file(::open(path, O_RDONLY | O_CLOEXEC));
  char buffer[16384];
  const std::string_view status(buffer, std::max(::read(file.get(), buffer, sizeof buffer), 0L));
  // The line has the task's number in each namespace from this one down. The only text before it
  // that the task chose is its name, in which the kernel escapes line ends.
  const std::size_t line = status.find("\nNSpid:");
  if (line == std::string_view::npos) return false;
  return std::ranges::count(status.substr(line, status.find('\n', line + 1) - line), '\t') > 1;
}

class Monitor {
 public:
  explicit Monitor(const Monitored& monitored) : it_(monitored) {
    if (it_.timeout.count() > 0) deadline_ = Clock::now() + it_.timeout;
    sigset_t children;
    ::sigemptyset(&children);
    ::sigaddset(&children, SIGCHLD);
    ::sigaddset(&children, kMonitorExitSignal);
    ::sigprocmask(SIG_BLOCK, &children, nullptr);
    deaths_ = sys::check(::signalfd(-1, &children, SFD_CLOEXEC), "watch the command");
  }

  void run() {
    pollfd watched[] = {{.fd = deaths_, .events = POLLIN},
                        {.fd = it_.supervisor, .events = POLLIN},
                        {.fd = it_.socket_requests, .events = POLLIN},
                        {.fd = it_.guarded_calls, .events = POLLIN},
                        {.fd = it_.exec_requests, .events = POLLIN}};
    // Returning ends the sandbox: the kernel kills what a PID namespace holds when its init exits.
    while (::poll(watched, std::size(watched), milliseconds_left()) >= 0 || errno == EINTR) {
      if (watched[0].revents != 0 && !reap()) return;
      if (watched[1].revents != 0 && !obey()) return;
      if (watched[2].revents != 0 && !lend_socket()) watched[2].fd = -1;
      if (watched[3].revents != 0) judge_call();
      if (watched[4].revents != 0 && !ending_ && !start_exec_monitor(it_.exec_requests)) return;
      if (deadline_ && Clock::now() >= *deadline_) expire();
      if (ending_) watched[4].fd = -1;
    }
  }

 private:
  int milliseconds_left() const {
    if (!deadline_) return -1;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(*deadline_ - Clock::now());
    return static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT_MAX));
  }

  void tell(Kind kind, int value = 0) const {
    confine::send_status(it_.supervisor, {.kind = kind, .value = value});
  }

  /// The time is kept here too, so that it holds while the supervisor is stopped or busy.
  void expire() {
    if (ending_) {
      ::kill(-1, SIGKILL);
      deadline_.reset();
      return;
    }
    ask_all_to_end(it_.command < 0);
    tell(Kind::kTimedOut);
  }

  void ask_all_to_end(bool waits_for_all) {
    if (std::exchange(ending_, true)) return;
    waits_for_all_ = waits_for_all;
    deadline_ = Clock::now() + kTimeoutGrace;
    refuse_further_commands();
    ::kill(-1, SIGTERM);
    ::kill(-1, SIGCONT);
    ::kill(::getpid(), SIGCHLD);  // There may be no process whose end would call for a look.
  }

  /// That also tells the supervisor why its commands are about to end.
  void refuse_further_commands() const { ::shutdown(it_.exec_requests, SHUT_RDWR); }

  /// False once the sandbox has ended.
  bool reap() {
    signalfd_siginfo ignored{};
    if (::read(deaths_, &ignored, sizeof ignored) < 0) return false;
    int status = 0;
    pid_t pid = 0;
    // Only monitors are __WCLONE children. One that a command has stopped is still needed.
    while ((pid = ::waitpid(-1, &status, WNOHANG | WUNTRACED | __WCLONE)) > 0) {
      if (WIFSTOPPED(status)) ::kill(pid, SIGCONT);
    }
    const bool has_monitors = pid == 0;
    while ((pid = ::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
      if (pid != it_.command) continue;
      if (WIFSTOPPED(status)) {
        tell(Kind::kStopped, WSTOPSIG(status));
        continue;
      }
      command_status_ = status;
      it_.command = -1;
      if (!waits_for_all_) break;
    }
    if (waits_for_all_ ? has_monitors || pid == 0 : !command_status_) return true;
    refuse_further_commands();
    if (const int count = kill_leftovers(); count > 0) tell(Kind::kLeftovers, count);
    tell(Kind::kEnded, command_status_.value_or(0));
    return false;
  }

  /// Returns how many there were. Reaped here, they count in the run's CPU time.
  static int kill_leftovers() {
    int count = 0;
    while (::kill(-1, SIGKILL) == 0 && ::waitpid(-1, nullptr, __WALL) > 0) {
      for (++count; ::waitpid(-1, nullptr, __WALL | WNOHANG) > 0;) ++count;
    }
    return count;
  }

  bool obey() {
    const std::optional<confine::ReceivedStatus> order = confine::receive_status(it_.supervisor);
    if (!order) return false;
    if (order->status.kind == Kind::kStop) {
      ask_all_to_end(true);
      return true;
    }
    pass_signal(order->status, it_.command, it_.terminal_master);
    tell(Kind::kSignalled, order->status.value);
    return true;
  }

  bool lend_socket() const {
    char family = 0;
    if (::read(it_.socket_requests, &family, 1) != 1) return false;
    const sys::Fd socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int fd = socket.get();
    return sys::send_packet(it_.socket_requests, {&family, 1}, {&fd, socket ? 1U : 0U});
  }

  /// The verdict rests on nothing that the caller can change while it waits, so letting the call
  /// continue is safe. If the caller has died and its number is reused, the answer goes nowhere.
  void judge_call() {
    seccomp_notif call{};
    if (::ioctl(it_.guarded_calls, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return;
    seccomp_notif_resp answer{.id = call.id, .error = -EPERM};
    if (call.data.nr == SYS_clone || call.data.nr == SYS_unshare) {
      if (!std::exchange(saw_nested_sandbox_, true)) tell(Kind::kNestedSandbox);
    } else if (in_nested_pid_namespace(call.pid)) {
      answer = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    }
    ::ioctl(it_.guarded_calls, SECCOMP_IOCTL_NOTIF_SEND, &answer);
  }

  Monitored it_;
  int deaths_ = -1;
  std::optional<Clock::time_point> deadline_;
  std::optional<int> command_status_;
  bool ending_ = false;
  bool waits_for_all_ = false;  ///< Otherwise the sandbox ends with its first command.
  bool saw_nested_sandbox_ = false;
};

/// Zeroes the `size` bytes below `end`, rounded up to a page, without touching whole pages.
void discard_below(void* end, std::size_t size) {
  const auto page = static_cast<std::size_t>(::getpagesize());
  const std::size_t partial = reinterpret_cast<std::uintptr_t>(end) % page;
  char* const aligned = static_cast<char*>(end) - partial;
  ::explicit_bzero(aligned, partial);
  ::madvise(aligned - size / page * page, size / page * page, MADV_DONTNEED);
}

/// Runs on a stack of its own. main() has told malloc to take all its memory from the break.
void forget_and_monitor(Monitor* on_old_stack) {
  constexpr std::size_t kStackInUse = std::size_t{8} << 20;
  Monitor monitor = *on_old_stack;
  discard_below(::sbrk(0), ::mallinfo2().arena);
  discard_below(__libc_stack_end, kStackInUse);
  monitor.run();
  ::_exit(0);
}

}  // namespace

void monitor_command(const Monitored& monitored) {
  static char stack[std::size_t{128} << 10];
  Monitor monitor(monitored);
  ucontext_t context;
  sys::check(::getcontext(&context), "watch the command");
  context.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack};
  ::makecontext(&context, reinterpret_cast<void (*)()>(forget_and_monitor), 1, &monitor);
  ::setcontext(&context);
  sys::fail("watch the command");
}

}  // namespace cordon::init
