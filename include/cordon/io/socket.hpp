#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "cordon/io/tasks.hpp"
#include "cordon/sys/channel.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::io {

/// A descriptor that tasks wait on. True from a wait means only "try again". False means that the
/// deadline has passed, or the socket is closed.
class Socket {
 public:
  Socket(asio::io_context& io, sys::Fd fd);

  int fd() const;
  sys::Fd release();
  void close();
  /// Tells the peer of a channel to end, and calls `receive` for its last packets until that
  /// returns false. Blocks, for half a second at most.
  void hang_up(const std::function<bool()>& receive) const;

  Task<bool> readable(Deadline deadline = kNever) { return wait(Ready::kToRead, deadline); }
  Task<bool> writable(Deadline deadline = kNever) { return wait(Ready::kToWrite, deadline); }
  Task<bool> has_error() { return wait(Ready::kWithError, kNever); }

 private:
  enum class Ready { kToRead, kToWrite, kWithError };
  struct Descriptor;

  Task<bool> wait(Ready ready, Deadline deadline);

  std::shared_ptr<Descriptor> descriptor_;  ///< A timer that has fired may outlive the socket.
};

/// The bytes in one of a socket's queues, such as SIOCINQ. SIOCOUTQNSD gives nothing for a Unix
/// socket, where what has been written is with the peer already.
std::optional<std::uint64_t> queued(int socket, unsigned long queue);

/// Two connected non-blocking stream sockets. On failure: empty, with errno set.
sys::ChannelPair make_stream_pair();

}  // namespace cordon::io
