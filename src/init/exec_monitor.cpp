// The parent of one further command; cordon/init/exec.hpp has the design. It is forked from an init
// whose heap is gone, so NOTHING HERE MAY ALLOCATE OR THROW.

#include "exec_monitor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string_view>

#include "cordon/sys/packet_fds.hpp"
#include "exec_plan.hpp"

namespace cordon::init {
namespace {

using Kind = confine::Status::Kind;

void report(int channel, const Failure& failure) {
  confine::Status status = confine::Status::with_text(Kind::kFailed, failure.step);
  status.value = failure.error;
  confine::send_status(channel, status);
}

/// Those that don't have their default action. Init never changes one once it takes commands.
sigset_t altered_signals() {
  sigset_t altered;
  ::sigemptyset(&altered);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (::sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_DFL) {
      ::sigaddset(&altered, number);
    }
  }
  return altered;
}

class ExecMonitor {
 public:
  explicit ExecMonitor(const sigset_t& altered) : altered_(altered) {}

  [[noreturn]] void run(int channel) {
    channel_ = channel;
    if (const Failure failure = start(); failure.step != nullptr) {
      report(channel_, failure);
    } else {
      watch();
    }
    ::_exit(0);
  }

 private:
  void tell(Kind kind, int value = 0) const {
    confine::send_status(channel_, {.kind = kind, .value = value});
  }

  /// Leaves the channel, and /dev/null as the three streams.
  bool close_inits_fds() {
    constexpr int kChannel = STDERR_FILENO + 1;
    if (channel_ != kChannel && ::dup3(channel_, kChannel, O_CLOEXEC) < 0) return false;
    channel_ = kChannel;
    return ::close_range(0, STDERR_FILENO, 0) == 0 && ::close_range(kChannel + 1, ~0U, 0) == 0 &&
           ::open("/dev/null", O_RDWR) == STDIN_FILENO && ::dup(0) == STDOUT_FILENO &&
           ::dup(0) == STDERR_FILENO;
  }

  /// What the sandbox's starter ignored, as `nohup` or a shell's `&` has it do, isn't this
  /// caller's.
  bool reset_signals() {
    sigset_t signals;
    ::sigfillset(&signals);
    ::sigprocmask(SIG_SETMASK, &signals, nullptr);
    for (int number = 1; number < NSIG; ++number) {
      if (::sigismember(&altered_, number) == 1) ::signal(number, SIG_DFL);
    }
    ::sigemptyset(&signals);
    ::sigaddset(&signals, SIGCHLD);
    deaths_ = ::signalfd(-1, &signals, SFD_CLOEXEC);
    return deaths_ >= 0;
  }

  bool arrange_streams(const ExecSettings& settings, std::span<const sys::Fd> passed) const {
    for (int number = STDIN_FILENO; const Stream stream : settings.streams) {
      int source = stream == Stream::kTerminal ? terminal_.slave.get()
                   : stream == Stream::kStdout ? STDOUT_FILENO
                                               : number;
      if (stream == Stream::kPassed) {
        source = passed.front().get();
        passed = passed.subspan(1);
      }
      if (::dup2(source, number++) < 0) return false;
    }
    return true;
  }

  Failure start() {
    constexpr std::string_view kName = "cordon-exec";
    ::prctl(PR_SET_NAME, kName.data());
    if (std::strlen(program_invocation_name) == kName.size())
      kName.copy(program_invocation_name, kName.size());
    if (!close_inits_fds() || !reset_signals() || ::setsid() < 0 ||
        ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
      return {"set up the command's monitor", errno};
    }
    char ignored = 0;
    sys::PacketFds fds;
    if (sys::receive_packet_into(channel_, {&ignored, 1}, fds) != 1) ::_exit(0);
    const std::optional<MappedPlan> plan = map_plan(fds[0].get());
    if (!plan) return {"read the command", errno};
    const ExecSettings& settings = plan->settings;
    if (std::ranges::count(settings.streams, Stream::kTerminal) > 0 &&
        !terminal_.open(settings.modes ? &*settings.modes : nullptr, settings.size)) {
      return {"create the command's terminal", errno};
    }
    if (!arrange_streams(settings, std::span(fds).subspan(1))) return {"pass a descriptor", errno};
    if (::chdir(plan->directory) != 0) return {kEnterDirectory, errno};

    // The supervisor must know of this process before the command can kill it.
    const int master = terminal_.master.get();
    if (!confine::send_status(channel_, {.kind = Kind::kStarted, .value = ::getpid()},
                              {&master, terminal_.master ? 1U : 0U})) {
      ::_exit(0);
    }
    CallerState caller{.open_files = settings.open_files};
    ::sigemptyset(&caller.blocked);
    const StartedCommand started = start_command(plan->program, caller, terminal_.slave.get());
    command_ = started.pid;
    if (started.exec_error != 0) tell(Kind::kNotExecuted, started.exec_error);
    ::munmap(plan->mapping.data(), plan->mapping.size());
    // A stream must end when the command closes it.
    ::close_range(0, STDERR_FILENO, 0);
    return started.failure;
  }

  void watch() {
    pollfd watched[] = {{.fd = deaths_, .events = POLLIN}, {.fd = channel_, .events = POLLIN}};
    while (::poll(watched, std::size(watched), -1) >= 0 || errno == EINTR) {
      if (watched[0].revents != 0 && !reap()) return;
      if (watched[1].revents == 0) continue;
      const std::optional<confine::ReceivedStatus> order = confine::receive_status(channel_);
      if (!order) return;
      pass_signal(order->status, command_, terminal_.master.get());
    }
  }

  /// False once no process of the command's is left.
  bool reap() {
    signalfd_siginfo ignored{};
    if (::read(deaths_, &ignored, sizeof ignored) < 0) return false;
    std::optional<int> ended;
    pid_t pid = 0;
    for (int status = 0; (pid = ::waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
      if (pid != command_) continue;
      if (WIFSTOPPED(status)) {
        tell(Kind::kStopped, WSTOPSIG(status));
      } else {
        ended = status;
        command_ = -1;
      }
    }
    const bool any_left = pid == 0;
    if (ended && any_left) tell(Kind::kLeftovers, 1);
    if (ended) tell(Kind::kEnded, *ended);
    if (!ended && !any_left) tell(Kind::kLeftovers, 0);
    return any_left;
  }

  const sigset_t& altered_;
  int channel_ = -1;
  int deaths_ = -1;
  pid_t command_ = -1;
  PrivateTerminal terminal_;
};

}  // namespace

bool start_exec_monitor(int requests) {
  char ignored = 0;
  sys::PacketFds fds;
  if (sys::receive_packet_into(requests, {&ignored, 1}, fds) != 1) return false;
  if (!fds[0]) return true;
  static const sigset_t altered = altered_signals();
  const long pid = ::syscall(SYS_clone, kMonitorExitSignal, nullptr, nullptr, nullptr, nullptr);
  if (pid == 0) ExecMonitor(altered).run(fds[0].get());
  if (pid < 0) report(fds[0].get(), {"start the command", errno});
  return true;
}

}  // namespace cordon::init
