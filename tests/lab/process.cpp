#include "lab/process.hpp"

#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <ostream>
#include <thread>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/process.hpp"
#include "lab/spawn.hpp"
#include "lab/suite.hpp"

namespace cordon::lab {

using sys::check;
using Clock = std::chrono::steady_clock;

struct Process::State {
  struct Output {
    sys::Fd pipe;
    std::string text;
  };

  ~State() {
    if (!result && pidfd) {
      ::kill(pid, SIGKILL);
      ::waitpid(pid, nullptr, 0);
    }
    stop_pump();
  }

  bool ends_within(Duration time) const {
    pollfd ended{.fd = pidfd.get(), .events = POLLIN};
    return TEMP_FAILURE_RETRY(::poll(&ended, 1, static_cast<int>(time.count()))) > 0;
  }

  void wake() const { ::eventfd_write(bell.get(), 1); }

  void stop_pump() {
    if (!pump.joinable()) return;
    {
      const std::lock_guard lock(mutex);
      stopping = true;
    }
    wake();
    pump.join();
  }

  // One read takes all that a pipe holds, unless someone has enlarged it.
  static bool collect(Output& output) {
    if (!output.pipe) return false;
    char buffer[1 << 16];
    const ssize_t count = ::read(output.pipe.get(), buffer, sizeof buffer);
    if (count == 0) output.pipe.reset();
    if (count > 0) output.text.append(buffer, count);
    return count > 0;
  }

  void feed() {
    if (in && sent < input.size()) {
      const ssize_t count = ::write(in.get(), input.data() + sent, input.size() - sent);
      if (count >= 0) sent += count;
      if (count < 0 && errno != EAGAIN) in.reset();
    }
    if (sent == input.size() && !keep_stdin) in.reset();
  }

  void move_bytes() {
    std::unique_lock lock(mutex);
    while (!stopping) {
      feed();
      pollfd watched[] = {{bell.get(), POLLIN},
                          {out.pipe.get(), POLLIN},
                          {err.pipe.get(), POLLIN},
                          {sent < input.size() ? in.get() : -1, POLLOUT}};
      lock.unlock();
      ::poll(watched, std::size(watched), -1);
      eventfd_t rings = 0;
      ::eventfd_read(bell.get(), &rings);
      lock.lock();
      collect(out);
      collect(err);
      changed.notify_all();
    }
    for (Output* output : {&out, &err}) {
      for (int reads = 0; reads < 16 && collect(*output);) ++reads;
      output->pipe.reset();
    }
    changed.notify_all();
  }

  bool wait_for(const Output& output, std::string_view text, Duration time) {
    std::unique_lock lock(mutex);
    changed.wait_for(lock, time, [&] { return !output.pipe || contains(output.text, text); });
    return contains(output.text, text);
  }

  pid_t pid = 0;
  sys::Fd pidfd;
  Duration limit{};
  Clock::time_point started;
  std::optional<Result> result;
  sys::Fd bell{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::thread pump;

  std::mutex mutex;
  std::condition_variable changed;
  sys::Fd in;
  std::string input;
  std::size_t sent = 0;
  bool keep_stdin = false;
  bool stopping = false;
  Output out;
  Output err;
};

namespace {

std::vector<char*> pointers_to(Args& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

void keep_capabilities_across_exec() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  __user_cap_data_struct sets[2]{};
  ::syscall(SYS_capget, &header, sets);
  for (auto& set : sets) set.inheritable = set.permitted;
  ::syscall(SYS_capset, &header, sets);
  for (int number = 0; number <= CAP_LAST_CAP; ++number) {
    ::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0);
  }
}

void become(Caller caller) {
  if (suite().root && caller == Caller::kUser) {
    check(::setgroups(0, nullptr), "leave root's groups");
    check(::setgid(suite().gid), "take the user's group");
    check(::setuid(suite().uid), "become the user");
  } else if (!suite().root && caller == Caller::kRoot) {
    keep_capabilities_across_exec();
  }
}

void place_descriptors(std::map<int, int> fds) {
  const int above = fds.rbegin()->first + 1;
  for (auto& [number, fd] : fds) fd = check(::fcntl(fd, F_DUPFD, above), "move a descriptor");
  check(::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC), "close descriptors");
  for (const auto& [number, fd] : fds) check(::dup2(fd, number), "place a descriptor");
}

[[noreturn]] void exec(Args command, const Options& options, const std::map<int, int>& fds) {
  try {
    if (options.new_session) ::setsid();
    place_descriptors(fds);
    for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
    const sigset_t none{};
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    ::setrlimit(RLIMIT_NOFILE, &suite().open_files);
    check(::chdir(options.cwd.c_str()), "enter " + options.cwd);
    if (options.before_exec) options.before_exec();
    become(options.as.value_or(Caller::kUser));

    Args variables;
    for (const auto& [name, value] : options.env) {
      if (value) variables.push_back(name + "=" + *value);
    }
    std::vector<char*> environment = pointers_to(variables);
    environ = environment.data();
    ::execvp(command.front().c_str(), pointers_to(command).data());
    sys::fail("start " + command.front());
  } catch (const std::exception& error) {
    sys::write_all(STDERR_FILENO, "lab: " + std::string(error.what()) + "\n");
    ::_exit(127);
  }
}

}  // namespace

Process start_process(const Args& command, const Options& options) {
  sys::Pipe in = sys::make_pipe();
  sys::Pipe out = sys::make_pipe();
  sys::Pipe err = sys::make_pipe();
  const std::map<int, int> pipes{{0, in.read.get()}, {1, out.write.get()}, {2, err.write.get()}};
  if (options.as != Caller::kRoot) {
    // Opening /dev/stdout checks the pipe's owner.
    for (const auto& [number, fd] : pipes) check(::fchown(fd, suite().uid, suite().gid), "chown");
  }
  std::map<int, int> fds = options.fds;
  fds.insert(pipes.begin(), pipes.end());

  auto state = std::make_unique<Process::State>();
  state->started = Clock::now();
  state->pid = check(::fork(), "fork");
  if (state->pid == 0) exec(command, options, fds);
  state->pidfd.reset(static_cast<int>(check(::syscall(SYS_pidfd_open, state->pid, 0), "watch")));
  state->limit = options.limit;
  state->input = options.input;
  state->keep_stdin = options.keep_stdin;
  state->in = std::move(in.write);
  state->out.pipe = std::move(out.read);
  state->err.pipe = std::move(err.read);
  for (const sys::Fd* fd : {&state->in, &state->out.pipe, &state->err.pipe}) {
    sys::set_nonblocking(fd->get());
  }
  state->pump = std::thread(&Process::State::move_bytes, state.get());
  return Process(std::move(state));
}

Result run_as_admin(const Args& command, const std::string& input) {
  const Options options{.input = input,
                        .env = {{"PATH", "/usr/sbin:/usr/bin:/sbin:/bin"}},
                        .cwd = "/",
                        .as = Caller::kRoot};
  return start_process(command, options).wait();
}

Process::Process(std::unique_ptr<State> state) : state_(std::move(state)) {}
Process::Process(Process&&) noexcept = default;
Process& Process::operator=(Process&&) noexcept = default;
Process::~Process() = default;

pid_t Process::pid() const { return state_->pid; }
bool Process::running() const { return !state_->ends_within(0ms); }

void Process::signal(int number) const {
  if (!state_->result) ::kill(state_->pid, number);
}

void Process::write(std::string_view bytes) {
  const std::lock_guard lock(state_->mutex);
  state_->input += bytes;
  state_->wake();
}

void Process::close_stdin() {
  const std::lock_guard lock(state_->mutex);
  state_->keep_stdin = false;
  state_->wake();
}

std::string Process::out() const {
  const std::lock_guard lock(state_->mutex);
  return state_->out.text;
}

std::string Process::err() const {
  const std::lock_guard lock(state_->mutex);
  return state_->err.text;
}

bool Process::wait_for_out(std::string_view text, Duration limit) const {
  return state_->wait_for(state_->out, text, limit);
}

bool Process::wait_for_err(std::string_view text, Duration limit) const {
  return state_->wait_for(state_->err, text, limit);
}

Result Process::wait() {
  if (state_->result) return *state_->result;
  const bool timed_out = !state_->ends_within(state_->limit);
  if (timed_out) signal(SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(state_->pid, &status, 0));
  const auto elapsed = Clock::now() - state_->started;
  state_->stop_pump();
  return state_->result.emplace(
      Result{sys::exit_code_of(status), WIFSIGNALED(status) ? WTERMSIG(status) : 0, timed_out,
             out(), err(), std::chrono::duration_cast<std::chrono::microseconds>(elapsed)});
}

std::ostream& operator<<(std::ostream& stream, const Result& result) {
  constexpr std::size_t kShown = 4000;
  return stream << "\nstatus " << result.status << (result.timed_out ? " (timed out)" : "")
                << "\n--- stdout\n"
                << result.out.substr(0, kShown) << "\n--- stderr\n"
                << result.err.substr(0, kShown);
}

}  // namespace cordon::lab
