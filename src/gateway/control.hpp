#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "cordon/io/stream.hpp"
#include "cordon/policy/judge.hpp"
#include "cordon/wire/control.hpp"
#include "refusal.hpp"

namespace cordon::gateway {

/// What a client must speak to be let through, before it has spoken.
inline wire::control::Protocol expected_protocol(const policy::Decision& decision) {
  const bool plain = !decision.paths.empty() && !decision.inspected;
  return plain ? wire::control::Protocol::kHttp : wire::control::Protocol::kUnknown;
}

/// The gateway's end of the channel to the supervisor.
class Control {
 public:
  /// If it has a socket, the caller must later send Closed for `id`.
  struct Answer {
    std::uint32_t id = 0;
    sys::Fd socket;
    bool inspected = false;
    bool needs_protocol = false;
    std::optional<Refusal> refusal;
  };

  Control(asio::io_context& io, io::Tasks& tasks, sys::Fd channel, std::size_t queue_limit);

  /// Takes a message that answers nothing, such as Finish, and its socket.
  using Orders = std::function<void(const wire::control::Message&, sys::Fd)>;

  /// Hands answers to those who wait for them, and the rest to `obey`. Returns when the supervisor
  /// has gone.
  io::Task<> listen(Orders obey);
  /// Waits for the answer to --ask. Nothing if the rules allow the destination by then.
  io::Task<std::optional<Refusal>> ask(policy::Destination destination);
  io::Task<Answer> dial(const policy::Destination& destination, wire::control::Protocol protocol,
                        const io::Stream* client);
  /// Found::kFailure at the deadline.
  io::Task<wire::control::Resolved> resolve(std::string name, std::uint16_t record_type,
                                            io::Deadline deadline);
  /// Whether a client whose dial is unanswered has sent bytes that are worth waiting for.
  bool delays_an_upload() const;
  void report(const Refusal& refusal);
  void send(const wire::control::Message& message);

  /// Whatever takes on new work waits here first, which is what bounds the queue.
  io::Task<> await_room();
  /// After the loop has stopped: gives up the unanswered dials, sends what is left, and closes.
  void close(std::chrono::milliseconds patience);

 private:
  struct Waiter {
    const io::Stream* client = nullptr;
    io::Event answered;
    std::optional<wire::control::Message> message;
    sys::Fd socket;
  };

  std::uint32_t next_id();
  /// Whether the queue is empty afterwards.
  bool send_queued();
  io::Task<> drain();
  void deliver(wire::control::Message message, sys::Fd socket, const Orders& obey);

  io::Tasks& tasks_;
  io::Socket channel_;
  std::size_t queue_limit_;
  std::deque<std::string> queue_;
  bool draining_ = false;
  std::uint32_t last_id_ = 0;
  std::unordered_map<std::uint32_t, Waiter*> waiters_;
};

}  // namespace cordon::gateway
