#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <unordered_map>

#include "cordon/io/socket.hpp"
#include "dialer.hpp"
#include "name_queries.hpp"

namespace cordon::egress {

/// Answers the gateway or the inspector, which may have been taken over: nothing that it says is
/// believed, and nothing that it does makes this side wait or grow without bound.
class ControlServer {
 public:
  static constexpr std::size_t kMaxDialling = 8192;
  static constexpr std::size_t kMaxConnections = 65536;
  static constexpr std::size_t kMaxUnreadAnswers = 65536;
  /// Also the unread answers behind which no name server's reply is queued.
  static constexpr std::size_t kMaxResolving = 1024;
  static constexpr std::size_t kMaxAsking = 2048;

  /// `gone` is called once, when the gateway closes its channel or breaks the protocol.
  ControlServer(asio::io_context& io, sys::Fd channel, Dialer& dialer, NameQueries& names,
                Reporter& reporter, std::function<void()> gone);

  /// Makes this the channel that live changes go to.
  void carry_changes();
  /// Has the connections that must be inspected go by way of `inspector`.
  void inspect_with(ControlServer& inspector, std::function<void()> before_each);
  /// Makes this the inspector's channel.
  void hear_inspector(Sightings& sightings) { sightings_ = &sightings; }
  /// Whether the inspector has been given any connection.
  bool has_inspected() const { return last_inspect_id_ != 0; }
  void send_finish();
  /// Has the gateway cut what it still carries, and hears its last reports.
  void stop();

 private:
  /// A Dial that has been neither rejected nor closed.
  struct Open {
    std::shared_ptr<Transfer> transfer;
    io::Clock::time_point since;
    io::Tasks::Id dialling = 0;
    bool connected = false;
  };
  struct Answer {
    wire::control::Message message;
    sys::Fd socket;
    sys::Fd second_socket;
  };

  io::Task<> serve();
  /// These return false if the gateway has gone, or has broken the protocol.
  bool receive();
  bool handle(const wire::control::Message& message);
  bool on_dial(const wire::control::Dial& request);
  bool on_refused(const wire::control::Refused& refused);
  void on_closed(const wire::control::Closed& closed);

  bool on_seen(const wire::control::Seen& seen);
  /// Gives the gateway a socket to the inspector, and the inspector the origin's.
  void interpose(std::uint32_t id, Dialled dialled);

  io::Task<> dial(std::uint32_t id, wire::control::Protocol protocol);
  io::Task<> resolve(wire::control::Resolve question);
  io::Task<> ask(wire::control::Ask question);
  void reject(std::uint32_t id, const Attempt& attempt);
  void send(Answer answer);
  /// False if the channel is full.
  bool send_queued();
  io::Task<> send_when_writable();

  io::Socket channel_;
  Dialer& dialer_;
  NameQueries& names_;
  Reporter& reporter_;
  std::function<void()> gone_;
  std::unordered_map<std::uint32_t, Open> open_;
  std::size_t dialling_ = 0;
  std::size_t resolving_ = 0;
  std::size_t asking_ = 0;
  bool carries_changes_ = false;
  ControlServer* inspector_ = nullptr;
  std::function<void()> before_inspecting_;
  Sightings* sightings_ = nullptr;
  std::uint32_t last_inspect_id_ = 0;
  std::deque<Answer> outbox_;
  io::Tasks tasks_;  ///< Last, so that they are cancelled before what they wait on is closed.
};

}  // namespace cordon::egress
