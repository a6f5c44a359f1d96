#include "command.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "cordon/policy/path.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"
#include "process_tree.hpp"

namespace cordon::supervisor {
namespace {

using namespace std::chrono_literals;
using control::Json;
using Kind = confine::Status::Kind;

/// How long what a command left running may hold its output, as `> >(tee log)` does, before the
/// rest goes to the log.
constexpr auto kLinger = 100ms;
constexpr auto kLookEvery = 5ms;
constexpr io::Clock::duration kLongestBetweenKills = 100ms;
/// A process that is stuck in the kernel can't be killed.
constexpr auto kPatienceWithKill = 3s;
constexpr std::size_t kMaxToldOnce = 100;

std::string directory_for(const std::string& start, const std::string& wanted) {
  if (wanted.empty()) return start;
  return wanted.starts_with('/') ? wanted : start + '/' + wanted;
}

std::string normal_path(const std::string& path) {
  std::string normal = "/";
  for (const std::string_view part : sys::split(path, '/')) {
    if (part != ".") normal = part == ".." ? policy::parent_of(normal) : policy::join(normal, part);
  }
  return normal;
}

}  // namespace

std::shared_ptr<Command> Command::start(Service& service, const control::ExecRequest& request,
                                        sys::Fd input) {
  auto command = std::make_shared<Command>(service, request, std::move(input));
  service.commands.emplace(command->id_, command);
  const BoundSecrets secrets = service.box.secrets.with_present_values(*service.request.files);
  service.journal.exec_started(command->id_, secrets.names().applied(request.command),
                               request.is_file_call);
  service.tasks.spawn(keeping(command, command->supervise()));
  return command;
}

Command::Command(Service& service, const control::ExecRequest& request, sys::Fd input)
    : service_(service),
      id_(++service.last_command_id),
      program_(request.command.front()),
      directory_(directory_for(service.box.view.directory, request.directory)),
      timeout_(request.timeout),
      has_terminal_(request.has_terminal()),
      sends_master_(request.wants_master),
      start_ticks_(ticks_since_boot()),
      hits_before_(service.box.limiter->hits()),
      streams_(service, request, std::move(input)) {
  prepare_monitor(request);
}

io::Task<> Command::keeping([[maybe_unused]] std::shared_ptr<Command> command, io::Task<> task) {
  co_await std::move(task);
}

void Command::spawn(io::Task<> task) {
  service_.tasks.spawn(keeping(service_.commands.at(id_), std::move(task)));
}

void Command::prepare_monitor(const control::ExecRequest& request) {
  const CommandDefaults& defaults = service_.box.for_commands;
  policy::Environment environment = defaults.environment;
  if (!request.directory.empty()) environment["PWD"] = normal_path(directory_);
  for (const auto& [name, value] : request.variables) environment[name] = value;
  const BoundSecrets secrets = service_.box.secrets.with_present_values(*service_.request.files);
  secrets.disguise(environment);
  const init::ExecSettings settings{streams_.kinds(), request.size, request.modes,
                                    defaults.open_files, request.is_file_call};
  const sys::Fd plan(::memfd_create("cordon-exec", MFD_CLOEXEC));
  const std::vector<sys::Fd> passed = streams_.take_passed();
  std::vector<int> fds = {plan.get()};
  for (const sys::Fd& fd : passed) fds.push_back(fd.get());
  sys::ChannelPair channel = sys::make_channel();
  if (!plan ||
      !sys::write_all(plan.get(), init::pack({settings, secrets.disguised(request.command),
                                              environment, directory_, defaults.users_filter})) ||
      !sys::send_packet(channel.near.get(), "1", fds)) {
    sys::fail("pass the command to the sandbox");
  }
  sys::set_nonblocking(channel.near.get());
  monitor_.emplace(service_.io, std::move(channel.near));
  monitors_end_ = std::move(channel.far);
}

io::Task<> Command::supervise() {
  bool strays_gone = false;
  spawn(enforce());
  co_await hand_to_init();
  co_await follow_monitor();
  monitor_->close();
  monitor_gone_ = true;
  changed_.notify();
  // The command may have killed its monitor in order to outlast its time.
  const io::Deadline patience = io::after(kPatienceWithKill);
  strays_gone = !has_processes_ || monitor_pid_ == 0 || (reported_ && !doomed_);
  while (!strays_gone && !service_.has_ended) {
    strays_gone = kill_strays(service_.proc, monitor_pid_, start_ticks_);
    if (io::Clock::now() > patience) report();
    if (!strays_gone) co_await io::pause(reported_ ? kLongestBetweenKills : 1ms);
  }
  report();
  streams_.drain();
  // What outlives a killed monitor, after its command has ended, still needs its output read.
  if (!left_running_ || doomed_) streams_.close_all();
  service_.commands.erase(id_);
}

io::Task<> Command::hand_to_init() {
  const int fd = monitors_end_.get();
  bool open = true;
  while (open && !sys::send_packet(service_.exec_requests.fd(), "1", {&fd, 1}) && errno == EAGAIN) {
    open = co_await service_.exec_requests.writable();
  }
  monitors_end_.reset();
}

io::Task<> Command::follow_monitor() {
  io::Deadline lingers_until = io::kNever;
  for (bool open = true; open && has_processes_;) {
    const bool lingers = wait_status_ && !reported_ && !doomed_;
    if (lingers) {
      lingers_until = std::min(lingers_until, io::after(kLinger));
      if (!streams_.has_open_output() || io::Clock::now() >= lingers_until) report();
    }
    const io::Deadline deadline = lingers && !reported_ ? io::after(kLookEvery) : io::kNever;
    co_await monitor_->readable(deadline);
    open = monitor_->fd() >= 0 && read_status();
  }
}

/// False once there will be no more that can be believed.
bool Command::read_status() {
  errno = 0;
  std::optional<confine::ReceivedStatus> received = confine::receive_status(monitor_->fd());
  if (!received) return errno == EAGAIN;
  const confine::Status& status = received->status;
  if (status.kind == Kind::kFailed) {
    failure_ = failure_text(status);
    has_processes_ = false;
  } else if (monitor_pid_ == 0) {
    return started(*received);
  } else if (status.kind == Kind::kNotExecuted) {
    exec_error_ = status.value;
  } else if (status.kind == Kind::kStopped) {
    streams_.drain();
    streams_.tell(control::text_of({{"type", "stopped"}, {"signal", status.value}}));
  } else if (status.kind == Kind::kLeftovers) {
    has_processes_ = left_running_ = status.value != 0;
  } else if (status.kind == Kind::kEnded && !wait_status_) {
    wait_status_ = status.value;
    has_processes_ = left_running_;
    if (timed_out_) kill();
    changed_.notify();
  } else {
    return false;
  }
  return true;
}

bool Command::started(confine::ReceivedStatus& received) {
  if (received.status.kind != Kind::kStarted || received.status.value <= 1 ||
      received.fds.size() != (has_terminal_ ? 1 : 0)) {
    return false;
  }
  monitor_pid_ = received.status.value;
  sys::Fd master;
  try {
    if (sends_master_) master = sys::duplicate(received.fds[0].get());
    if (has_terminal_ && !streams_.attach_terminal(std::move(received.fds[0]))) return false;
  } catch (const sys::SetupError& error) {
    failure_ = error.what();
    kill();
  }
  streams_.tell(control::text_of({{"type", "started"}, {"id", id_}}), std::move(master));
  for (std::size_t output = 0; output < CommandStreams::kOutputs; ++output) {
    if (streams_.is_open(output)) spawn(streams_.relay(output));
  }
  changed_.notify();
  return true;
}

io::Task<> Command::await_started() {
  bool woken = true;
  while (woken && monitor_pid_ == 0 && !monitor_gone_) woken = co_await changed_.wait();
}

io::Task<> Command::await_reported() {
  bool woken = true;
  while (woken && !reported_) woken = co_await changed_.wait();
}

io::Task<> Command::await_time_out() {
  io::Deadline deadline = io::after(timeout_);
  while (!wait_status_ && !doomed_ && !monitor_gone_) {
    const bool woken = co_await changed_.wait(deadline);
    if (woken || wait_status_ || monitor_gone_) continue;
    if (std::exchange(timed_out_, true)) co_return kill();
    signal_descendants(service_.proc, monitor_pid_, {SIGTERM, SIGCONT});
    deadline = io::after(init::kTimeoutGrace);
  }
}

io::Task<> Command::enforce() {
  io::Clock::duration pause = 1ms;
  if (timeout_.count() > 0) co_await await_time_out();
  while (!doomed_ && !released_ && !monitor_gone_) co_await changed_.wait();
  const io::Deadline patience = io::after(kPatienceWithKill);
  while (doomed_ && !monitor_gone_) {
    signal_descendants(service_.proc, monitor_pid_, {SIGKILL});
    if (io::Clock::now() > patience) report();
    if (reported_) pause = std::min(pause * 2, kLongestBetweenKills);
    co_await io::pause(pause);
  }
}

void Command::kill() {
  doomed_ = true;
  changed_.notify();
}

void Command::obey(const control::Order& order) {
  using Order = control::Order::Kind;
  if (reported_) return;
  if (order.kind == Order::kKill) kill();
  if (order.kind == Order::kResize) streams_.resize(order.size);
  if (order.kind == Order::kClose) streams_.close(order.channel);
  if (order.kind != Order::kSignal) return;
  confine::send_status(monitor_->fd(), {.kind = order.to_group ? Kind::kSignalGroup : Kind::kSignal,
                                        .value = order.signal});
  streams_.tell(control::text_of({{"type", "signalled"}, {"signal", order.signal}}));
}

void Command::tell_once(Topic topic, const std::string& message) {
  std::set<std::string>& told = told_.at(topic);
  if (reported_ || monitor_pid_ == 0 || told.size() == kMaxToldOnce) return;
  if (told.insert(message).second) streams_.tell(message);
}

void Command::release() {
  released_ = true;
  if (streams_.detach()) doomed_ = true;
  changed_.notify();
}

void Command::report() {
  if (std::exchange(reported_, true)) return;
  changed_.notify();
  told_ = {};
  service_.keep_awake();
  streams_.drain();
  if (monitor_pid_ == 0 && !failure_ && !timed_out_) {
    failure_ = "cannot start the command: " + why_not_started();
  }
  const Json last = failure_ ? Json{{"type", "error"}, {"code", "failed"}, {"message", *failure_}}
                             : exit_message();
  service_.journal.exec_ended(id_, last.value("outcome", "setup-failed"),
                              last.value("exitCode", kExitFailure));
  streams_.tell_last(control::text_of(last));
}

}  // namespace cordon::supervisor
