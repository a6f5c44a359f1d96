#include "watch.hpp"

#include <poll.h>
#include <unistd.h>

#include <functional>

#include "callbacks.hpp"
#include "child_statuses.hpp"
#include "cordon/ssh/agent_service.hpp"
#include "inside_sockets.hpp"
#include "port_watch.hpp"
#include "service.hpp"
#include "signal_relay.hpp"

namespace cordon::supervisor {
namespace {

using confine::Status;
using Kind = Status::Kind;

constexpr auto kRetryOutput = std::chrono::milliseconds(100);
/// How long output may take to drain after a time-out or a request to end.
constexpr auto kDrainLimit = std::chrono::seconds(1);

/// How long init may take to pass a signal on, or to end a sandbox whose time is up. The watchdog
/// may have paused it for a second.
constexpr auto kPatienceWithInit = std::chrono::seconds(3);
/// As many refused look-ups as the gateway holds back its answer to.
constexpr int kMaxSearchesForSsh = 32;

class Watcher final : public egress::Observer {
 public:
  Watcher(const RunRequest& request, Sandbox& sandbox, Journal& journal, Report& report)
      : request_(request), box_(sandbox), journal_(journal), report_(report) {}

  ~Watcher() override {
    journal_.on_backlog = nullptr;
    journal_.on_waiting = nullptr;
    box_.egress->stop();
    if (box_.terminal) box_.terminal->release();
    journal_.share_terminal(nullptr);
  }

  Ending run() {
    journal_.on_backlog = [this] { retry_output(); };
    outputs_ = box_.streams->start(relays_.write.get());
    box_.egress->start(
        io_, std::move(box_.gateway_control),
        [this](int family) { return inside_sockets_.take(family); }, *this);
    if (request_.named != nullptr) {
      live_.emplace(io_, request_.named->listener.name(), request_, box_, journal_);
    }

    readers_.add(signals_.fd(), [this] { return pass_signals_on(); });
    for (ChildStatuses* child : {&from_gateway_, &from_init_}) {
      if (child->fd() >= 0) readers_.add(child->fd(), [child] { return child->read(); });
    }
    readers_.add(box_.init->pidfd(), [this] { return init_ended(); });
    if (request_.lifeline_fd)
      readers_.add(*request_.lifeline_fd, [this] { return check_lifeline(); });
    start_timeout();
    io_.run();
    for (const OutputPump& output : outputs_) {
      const std::optional<std::string> loss = output.loss();
      if (loss) journal_.lost(*loss);
      ending_.output_lost |= loss.has_value();
    }
    return ending_;
  }

  void attempted(const egress::Attempt& reported) override {
    egress::Attempt attempt = reported;
    std::uint16_t& port = attempt.destination.port;
    const auto* name = std::get_if<policy::HostName>(&attempt.destination.host);
    if (name != nullptr && port == 0 && searches_for_ssh_ < kMaxSearchesForSsh) {
      ++searches_for_ssh_;
      if (!proc_) read_all_statuses();
      port = ssh::port_sought(proc_.get(), *name, box_.ssh_settings.blocks).value_or(0);
    }
    ending_.tried_ssh |= port == ssh::kPort || port != reported.destination.port;
    journal_.attempted(attempt);
    if (service_) service_->attempted(attempt);
  }
  void transferred(const egress::Attempt& attempt, std::uint64_t out, std::uint64_t in) override {
    journal_.transferred(attempt, out, in);
  }
  void note(const std::string& text) override { journal_.note(text); }

  void lost(const std::string& text) override { journal_.lost(text); }
  void process_gone(const std::string& who) override {
    if (finishing_) return;
    read_all_statuses();
    if (!finishing_) fail(who + " has died, so the sandbox was ended");
  }

 private:
  void fail(std::string why) {
    if (!ending_.failure) ending_.failure = std::move(why);
    finish();
  }

  /// Ends the run without init's help, as if `signal` had ended the command.
  void kill_sandbox(int signal) {
    if (!finishing_) ending_.wait_status = signal;
    limit_draining();
    finish();
  }

  /// Init keeps the time too, and ends the command more gently. This covers the launch, and starts
  /// again with the command.
  void start_timeout() {
    if (timeout_.count() == 0) return;
    const auto leeway = ending_.started ? std::chrono::seconds(0) : kPatienceWithInit;
    after(timeout_timer_, timeout_ + leeway, [this, started = ending_.started] {
      read_all_statuses();
      if (started != ending_.started) return;
      limit_draining();
      ending_.timed_out = true;
      if (finishing_) return;
      if (!started) return kill_sandbox(SIGKILL);
      after(timeout_timer_, init::kTimeoutGrace + kPatienceWithInit,
            [this] { kill_sandbox(SIGKILL); });
    });
  }

  /// The command may take its time over a signal. Init may not, since it only passes that on.
  void expect_init_to_pass_on(int signal) {
    limit_draining();
    read_all_statuses();
    if (!ending_.started) return kill_sandbox(signal);
    if (unanswered_signal_ != 0) return;
    unanswered_signal_ = signal;
    after(answer_timer_, kPatienceWithInit, [this] {
      read_all_statuses();
      if (unanswered_signal_ == 0 || finishing_) return;
      journal_.warn("the sandbox's init doesn't answer, so the sandbox was killed");
      kill_sandbox(unanswered_signal_);
    });
  }

  void start_services() {
    if (box_.ssh_agent) {
      ssh_agent_.emplace(io_, *box_.ssh_agent, [this](const std::string& text) { note(text); });
    }
    if (request_.policy.network.mode == policy::NetworkMode::kHost) return;
    ports_.emplace(io_, *box_.judge, proc_.get(), [this](const std::string& line) {
      const std::string text = request_.named != nullptr && request_.named->is_detached()
                                   ? line + " when you start the sandbox"
                                   : line;
      journal_.note(text);
      if (service_) service_->note(text);
    });
  }

  void retry_output() {
    if (std::exchange(retry_is_due_, true)) return;
    after(retry_timer_, kRetryOutput, [this] {
      retry_is_due_ = false;
      if (!journal_.catch_up()) retry_output();
    });
  }

  void read_all_statuses() {
    from_gateway_.read();
    from_init_.read();
  }

  void handle(const Status& status, std::vector<sys::Fd>& fds, std::string_view sender) {
    switch (status.kind) {
      case Kind::kTimed:
        return journal_.timed(sender, status.step, std::chrono::microseconds(status.value));
      case Kind::kFailed:
        return fail(status.error().what());
      case Kind::kProtection:
        report_.protections[status.step] = status.cause;
        return;
      case Kind::kNote:
        return journal_.note(status.cause);
      case Kind::kTerminal:
        outputs_.push_back(box_.terminal->attach(std::move(fds[0]), relays_.write.get()));
        if (::isatty(STDERR_FILENO) == 1) journal_.share_terminal(&*box_.terminal);
        return;
      case Kind::kRefusalsFile:
        return journal_.list_refusals_in(std::move(fds[0]));
      case Kind::kStarted:
        ending_.started = true;
        start_timeout();
        proc_ = sys::duplicate(fds[0].get());
        start_services();
        box_.scratch = sys::duplicate(fds[1].get());
        return box_.limiter->watch(std::move(fds[0]), std::move(fds[1]));
      case Kind::kNotExecuted:
        ending_.exec_error = status.value;
        return;
      case Kind::kReady:
        if (request_.named == nullptr || ending_.exec_error) return;
        service_.emplace(io_, request_, box_, journal_, *live_, proc_.get(), [this] { stop(); });
        journal_.on_waiting = std::bind_front(&Service::waits, &*service_);
        return;
      case Kind::kStopped:
        return signals_.follow_stop(terminal());
      case Kind::kSignalled:
        if (status.value != unanswered_signal_) return;
        unanswered_signal_ = 0;
        was_asked_to_end_ = true;
        return;
      case Kind::kLeftovers:
        ending_.leftovers = status.value;
        return;
      case Kind::kNestedSandbox:
        return journal_.note(
            "a program tried to build a sandbox of its own, as bubblewrap does; nothing can mount "
            "inside cordon, so if that fails the program, turn its own sandbox off");
      case Kind::kTimedOut:
        ending_.timed_out = true;
        return;
      case Kind::kEnded:
        ending_.wait_status = status.value;
        ending_.by_itself = !was_asked_to_end_;
        // Nothing runs in the sandbox now, so its namespaces can be freed while cordon finishes.
        return finish();
      default:
        return;
    }
  }

  void tell_init(Kind kind, int signal) {
    confine::send_status(box_.init_status.get(), {.kind = kind, .value = signal});
  }

  Terminal* terminal() { return box_.terminal ? &*box_.terminal : nullptr; }

  bool pass_signals_on() {
    while (const std::optional<SignalRelay::Signal> signal = signals_.next(terminal())) {
      if (signal->asks_for_end) expect_init_to_pass_on(signal->number);
      tell_init(signal->to_group ? Kind::kSignalGroup : Kind::kSignal, signal->number);
      if (signal->asks_for_end && request_.command.empty()) stop();
    }
    return true;
  }

  void stop() {
    limit_draining();
    if (std::exchange(stopping_, true)) return;
    tell_init(Kind::kStop, 0);
    after(stop_timer_, init::kTimeoutGrace + kPatienceWithInit, [this] { kill_sandbox(SIGKILL); });
  }

  bool check_lifeline() {
    pollfd lifeline{.fd = *request_.lifeline_fd, .events = POLLIN};
    for (char ignored[256]; ::poll(&lifeline, 1, 0) > 0;) {
      if (::read(lifeline.fd, ignored, sizeof ignored) > 0) continue;
      read_all_statuses();
      kill_sandbox(SIGKILL);
      return false;
    }
    return true;
  }

  bool init_ended() {
    read_all_statuses();
    finish();
    part_finished();
    return false;
  }

  void finish() {
    if (std::exchange(finishing_, true)) return;
    from_init_.ignore_the_rest();
    if (ports_) ports_->stop();
    box_.init->signal(SIGKILL);
    box_.limiter->stop_watching();
    box_.egress->finish([this] {
      // It has delivered all, and the kernel can clear it away while cordon finishes.
      if (box_.gateway) box_.gateway->signal(SIGKILL);
      if (live_) live_->end_events();
      part_finished();
    });
    if (service_) {
      ++unfinished_parts_;
      service_->finish([this] { part_finished(); });
    }
    if (draining_is_limited_ || ending_.timed_out || ending_.failure) limit_draining();
    relays_.write.reset();
    readers_.add(relays_.read.get(), [this] {
      part_finished();
      return false;
    });
  }

  void part_finished() {
    if (--unfinished_parts_ == 0) io_.stop();
  }

  /// A reader that has stalled must not keep cordon from ending when it was told to.
  void limit_draining() {
    draining_is_limited_ = true;
    if (finishing_) after(drain_timer_, kDrainLimit, [this] { io_.stop(); });
  }

  const RunRequest& request_;
  Sandbox& box_;
  Journal& journal_;
  Report& report_;
  Ending ending_;
  std::chrono::milliseconds timeout_ = report_.timeout;
  SignalRelay signals_;
  ChildStatuses::Handlers handlers_{
      [this](confine::ReceivedStatus& got, const std::string& sender) {
        handle(got.status, got.fds, sender);
      },
      [this](std::string why) { fail(std::move(why)); }};
  ChildStatuses from_init_{box_.init_status.get(),
                           "init",
                           {.is_init = true,
                            .has_terminal = box_.terminal.has_value(),
                            .has_timeout = timeout_.count() > 0},
                           handlers_};
  ChildStatuses from_gateway_{box_.gateway_status.get(), "gateway", {}, handlers_};
  InsideSockets inside_sockets_{std::move(box_.socket_requests)};
  std::vector<OutputPump> outputs_;

  asio::io_context io_{1};
  Readers readers_{io_};
  asio::steady_timer retry_timer_{io_};
  asio::steady_timer timeout_timer_{io_};
  asio::steady_timer answer_timer_{io_};
  asio::steady_timer stop_timer_{io_};
  asio::steady_timer drain_timer_{io_};
  std::optional<PortWatch> ports_;
  std::optional<ssh::AgentService> ssh_agent_;
  sys::Fd proc_;  ///< The sandbox's, once the command runs.
  std::optional<LiveNetwork> live_;
  std::optional<Service> service_;
  sys::Pipe relays_ = sys::make_pipe();  ///< Reaches its end when every relay of output has.
  int unfinished_parts_ = 3;             ///< Init, the network and the relays.
  int unanswered_signal_ = 0;
  int searches_for_ssh_ = 0;
  bool finishing_ = false;
  bool draining_is_limited_ = false;
  bool stopping_ = false;
  bool was_asked_to_end_ = false;
  bool retry_is_due_ = false;
};

}  // namespace

Ending watch(const RunRequest& request, Sandbox& sandbox, Journal& journal, Report& report) {
  return Watcher(request, sandbox, journal, report).run();
}

}  // namespace cordon::supervisor
