#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "cordon/control/exec_request.hpp"
#include "cordon/init/exec.hpp"
#include "cordon/io/socket.hpp"
#include "service.hpp"

namespace cordon::supervisor {

/// The streams of a further command, and what waits to go to its client. The command writes only to
/// pipes and a pty that end here, so what it leaves running holds nothing of the client's open.
class CommandStreams {
 public:
  static constexpr std::size_t kOutputs = 3;  ///< stdout, stderr and the terminal.

  struct Outgoing {
    control::Channel channel;
    std::string payload;
    sys::Fd descriptor;
  };

  /// `input` is the client's pipe, if the request has one. Throws SetupError or control::Refusal.
  CommandStreams(Service& service, const control::ExecRequest& request, sys::Fd input);

  const std::array<init::Stream, 3>& kinds() const { return kinds_; }
  /// The command's ends of the kPassed streams.
  std::vector<sys::Fd> take_passed() { return std::move(passed_); }
  /// False unless `master` is a pty's.
  bool attach_terminal(sys::Fd master);
  void resize(const winsize& size) const;

  bool is_open(std::size_t output) const { return outputs_[output] && outputs_[output]->fd() >= 0; }
  bool has_open_output() const;
  /// Copies one output to the client, and after its last message to the log.
  io::Task<> relay(std::size_t output);
  /// Takes all that has been written so far, however slow the client is.
  void drain();
  /// The command's next write there fails.
  void close(control::Channel channel);
  void close_all();

  /// Empty `bytes` end the input. What the command no longer takes is dropped.
  io::Task<> write_input(std::string bytes);

  /// Queues a message, unless many are waiting.
  void tell(std::string message, sys::Fd descriptor = {});
  void tell_last(std::string message);
  /// Nothing after the last message.
  io::Task<std::optional<Outgoing>> next();
  /// The client has gone. True if that was before it had been sent the last message.
  bool detach();

 private:
  sys::Fd add_pipe(bool is_input);
  std::size_t read_once(std::size_t output);
  control::Channel channel_of(std::size_t output) const;

  Service& service_;
  std::array<init::Stream, 3> kinds_{};
  std::vector<sys::Fd> passed_;
  std::optional<io::Socket> input_;
  std::array<std::optional<io::Socket>, kOutputs> outputs_;
  bool at_line_start_ = true;
  std::deque<Outgoing> outbox_;
  io::Event outbox_changed_;
  bool has_client_ = true;  ///< Until it goes, or its last message has been queued.
};

}  // namespace cordon::supervisor
