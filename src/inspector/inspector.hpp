#pragma once

#include <map>
#include <memory>

#include "cordon/io/socket.hpp"
#include "session.hpp"

namespace cordon::inspector {

/// The inspector's event loop: it takes connections and settings from the supervisor, and gives
/// each session its turn.
class Inspector {
 public:
  static constexpr std::size_t kMaxSessions = 2048;
  /// For the buffers of all sessions. Past it, whichever session grows is ended.
  static constexpr std::size_t kMaxHeldBytes = std::size_t{256} << 20;

  Inspector(sys::Fd settings, sys::Fd control, Tls& tls, std::size_t descriptors);

  /// Returns when the supervisor has gone, or has said to finish and that is done.
  void run();

 private:
  /// The id of its first connection to the origin.
  using Key = std::uint32_t;

  struct Entry {
    std::unique_ptr<Session> session;
    std::size_t held = 0;
    bool queued = false;
    bool draining = false;
  };

  io::Task<> follow_settings();
  /// False once the supervisor has gone.
  bool read_settings();
  void end_refused_sessions();
  io::Task<> follow_control();
  void obey(const wire::control::Message& message, std::vector<sys::Fd> fds);
  io::Task<> admit(wire::control::Inspect order, sys::Fd entrance, sys::Fd origin);
  std::uint32_t dial(Key key, wire::control::Protocol protocol);
  void give_turn(Key key);
  void cut(Key key);
  void forget(Key key);
  io::Task<> drain(Key key);
  io::Task<> finish();

  asio::io_context io_{ASIO_CONCURRENCY_HINT_UNSAFE};
  io::Socket settings_;
  io::Socket control_;
  Rulebook book_;
  Context context_;
  std::size_t max_sessions_;
  std::map<Key, Entry> sessions_;
  std::map<std::uint32_t, Key> dials_;
  std::uint32_t last_dial_ = 0;
  std::size_t held_ = 0;
  io::Tasks arriving_{io_};
  io::Tasks tasks_{io_};
};

}  // namespace cordon::inspector
