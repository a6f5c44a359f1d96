#include "cordon/supervisor/exec.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <utility>

#include "command_messages.hpp"
#include "cordon/control/client.hpp"
#include "cordon/supervisor/report.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/message.hpp"
#include "cordon/sys/process.hpp"
#include "exec_streams.hpp"
#include "line_writer.hpp"
#include "process_state.hpp"
#include "signal_relay.hpp"

namespace cordon::supervisor {
namespace {

using namespace std::chrono;
using control::Channel;
using control::Json;
using Clock = steady_clock;

/// How long the sandbox may take to pass on a signal that asks for the end, or to report a
/// time-out. Its answer may be stuck behind output that nobody reads.
constexpr seconds kPatience{3};
constexpr std::size_t kMaxRefusalLines = 20;

bool is_ignored(int signal) {
  struct sigaction action = {};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

/// A thread of its own takes the sandbox's frames and writes the output, so that this one can pass
/// signals on while a reader stalls.
class Exec {
 public:
  Exec(const std::string& name, control::ExecRequest& request, bool quiet)
      : client_(control::Client::connect(name)),
        streams_(request),
        timeout_(request.timeout),
        quiet_(quiet) {
    const int input = streams_.input();
    client_.request(request.json(), {&input, input >= 0 ? 1U : 0U});
    if (timeout_.count() > 0)
      time_is_up_ = Clock::now() + timeout_ + init::kTimeoutGrace + kPatience;
  }

  int run() {
    take_over_process();
    wake_.reset(sys::check(::eventfd(0, EFD_CLOEXEC), "watch the command"));
    while (!await(client_.link().socket.get())) continue;
    client_.answer();
    streams_.start(client_.take_descriptor());

    std::thread receiver = sys::start_thread([this] { receive(); });
    while (!done_) {
      eventfd_t ignored = 0;
      if (await(wake_.get())) ::eventfd_read(wake_.get(), &ignored);
      if (stopped_.exchange(false)) signals_.follow_stop(streams_.terminal());
    }
    receiver.join();
    return conclude();
  }

 private:
  /// Passes signals on meanwhile. False if `fd` isn't readable yet.
  bool await(int fd) {
    const Clock::time_point deadline =
        unanswered_signal_ != 0 ? std::min(answer_is_due_, time_is_up_) : time_is_up_;
    const auto left =
        ceil<milliseconds>(std::min<Clock::duration>(deadline - Clock::now(), hours(1)));
    pollfd watched[] = {{.fd = fd, .events = POLLIN}, {.fd = signals_.fd(), .events = POLLIN}};
    const int ready =
        ::poll(watched, std::size(watched), std::max(static_cast<int>(left.count()), 0));
    if (watched[1].revents != 0) pass_signals_on();
    if (ready == 0 && Clock::now() >= time_is_up_) give_up(kExitTimeout);
    if (ready == 0 && unanswered_signal_ != 0 && Clock::now() >= answer_is_due_) {
      give_up(128 + unanswered_signal_);
    }
    return watched[0].revents != 0;
  }

  /// Closing the connection kills the command.
  [[noreturn]] void give_up(int status) {
    if (Terminal* terminal = streams_.terminal()) terminal->release();
    LineWriter(STDERR_FILENO)
        .write(sys::message_line(
                   (status == kExitTimeout ? timed_out_after(timeout_) + "; " : std::string()) +
                   (writing_ ? "some of the command's output was lost, since its reader had stalled"
                             : "the sandbox doesn't answer, and kills the command once it does")) +
               '\n');
    ::_exit(status);
  }

  void pass_signals_on() {
    while (const std::optional<SignalRelay::Signal> signal = signals_.next(streams_.terminal())) {
      const auto [number, to_group, asks_for_end] = *signal;
      // Under `cordon run` the command would have inherited that.
      if (is_ignored(number)) continue;
      if (number == SIGCONT) time_is_up_ = std::max(time_is_up_, Clock::now() + kPatience);
      if (asks_for_end && unanswered_signal_ == 0) {
        answer_is_due_ = Clock::now() + kPatience;
        unanswered_signal_ = number;
      }
      client_.send({{"type", "signal"}, {"signal", number}, {"group", to_group}});
    }
  }

  void receive() {
    try {
      while (!exit_) {
        const std::optional<control::Frame> frame = client_.receive_frame();
        if (!frame) break;
        writing_ = true;
        if (frame->channel == Channel::kMessage) {
          handle(control::parse_answer(*frame));
        } else if (!streams_.write(frame->channel, frame->payload) &&
                   frame->channel != Channel::kTerminal) {
          client_.send({{"type", "close"}, {"channel", static_cast<int>(frame->channel)}});
        }
        writing_ = false;
      }
    } catch (const std::exception& error) {
      failure_ = error.what();
    }
    done_ = true;
    ::eventfd_write(wake_.get(), 1);
  }

  void handle(Json message) {
    const std::string type = message["type"];
    if (type == "exit") {
      exit_ = std::move(message);
    } else if (type == "signalled") {
      int signal = message.value("signal", 0);
      unanswered_signal_.compare_exchange_strong(signal, 0);
    } else if (type == "stopped") {
      stopped_ = true;
      ::eventfd_write(wake_.get(), 1);
    } else if (type == "waiting") {
      // A line for a full-screen program is held until its end, when the wait is long over.
      const Terminal* terminal = streams_.terminal();
      const bool would_be_late = terminal != nullptr && terminal->is_full_screen();
      if (!quiet_ && !would_be_late) streams_.say(message.value("text", ""));
    } else if (message.contains("text") && !quiet_ && ++refusals_ <= kMaxRefusalLines + 1) {
      streams_.say(refusals_ <= kMaxRefusalLines
                       ? message.value("text", "")
                       : "further refusals are not shown; `cordon watch " + client_.link().name +
                             "` lists them");
    }
  }

  int conclude() {
    const bool whole = streams_.finish();
    if (!exit_) {
      sys::say(failure_.value_or("the sandbox " + client_.link().name +
                                 " has ended, and the command with it"));
      return kExitFailure;
    }
    if (const auto error = control::string_at(*exit_, "error")) sys::say(*error);
    for (const std::string& note : control::strings_at(*exit_, "notes")) {
      if (!quiet_) sys::say(note);
    }
    const int status = exit_->value("exitCode", kExitFailure);
    return status == 0 && !whole ? kExitFailure : status;
  }

  control::Client client_;
  ExecStreams streams_;
  const milliseconds timeout_;
  const bool quiet_;
  SignalRelay signals_;
  sys::Fd wake_;
  Clock::time_point time_is_up_ = Clock::time_point::max();
  Clock::time_point answer_is_due_;

  // The receiver's until it is done.
  std::optional<Json> exit_;
  std::optional<std::string> failure_;
  std::size_t refusals_ = 0;

  std::atomic<int> unanswered_signal_ = 0;
  std::atomic<bool> writing_ = false;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> done_ = false;
};

}  // namespace

int exec(const std::string& name, control::ExecRequest request, bool quiet) {
  return Exec(name, request, quiet).run();
}

}  // namespace cordon::supervisor
