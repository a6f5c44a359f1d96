#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cordon/egress/tasks.hpp"
#include "cordon/sys/channel.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::egress {

/// A non-blocking socket on the event loop. It holds no buffer: what isn't asked for stays in the
/// kernel, for whoever is given the descriptor next.
class Socket {
 public:
  static constexpr std::size_t kChunk = std::size_t{64} << 10;

  Socket(asio::io_context& io, sys::Fd fd);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  int fd() const;
  sys::Fd release();

  Task<> readable();
  Task<> writable();

  /// At most `limit` bytes: none at the end of the stream, and nothing after an error.
  Task<std::optional<std::string>> read_some(std::size_t limit = kChunk);
  /// Nothing if the stream ends first.
  Task<std::optional<std::string>> read_exactly(std::size_t count);
  /// Up to and including the first empty line. Nothing if that doesn't come within `limit` bytes.
  Task<std::optional<std::string>> read_head(std::size_t limit);
  Task<bool> write(std::string_view bytes);
  void end_writing() const;

  /// Ends the stream in both directions once `time` has passed, unless lift_limit() comes first.
  void limit_to(Clock::duration time);
  void lift_limit();
  bool timed_out() const;

 private:
  struct State;
  Task<std::optional<std::string>> receive(std::size_t limit, int flags);

  std::shared_ptr<State> state_;
};

/// Two connected non-blocking stream sockets. On failure: empty, with errno set.
sys::ChannelPair make_stream_pair();

/// Copies `from` to `to`, then passes on how it ended: a half-close, or a reset.
Task<> relay(std::shared_ptr<Socket> from, std::shared_ptr<Socket> to);

}  // namespace cordon::egress
