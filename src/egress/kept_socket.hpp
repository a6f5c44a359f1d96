#pragma once

#include <cstdint>

#include "cordon/sys/fd.hpp"

namespace cordon::egress {

/// The supervisor's own descriptor for a connection that it has handed on. It acts on the socket
/// itself, so it needs no help from whoever holds the others.
class KeptSocket {
 public:
  struct Bytes {
    std::uint64_t out = 0;
    std::uint64_t in = 0;
  };

  explicit KeptSocket(sys::Fd socket);
  KeptSocket(const KeptSocket&) = delete;
  KeptSocket& operator=(const KeptSocket&) = delete;
  /// Ends the connection as closing its last descriptor would. Otherwise a gateway could say that
  /// it has closed one, and go on using it where no deny finds it.
  ~KeptSocket();

  /// Discards what is unsent, and resets the peer.
  void reset() const;
  /// Since it was kept. Zeros for a Unix socket, which leads to a company proxy by way of a relay.
  Bytes bytes() const;

 private:
  sys::Fd socket_;
  Bytes before_;  ///< The handshake, and a proxy's.
};

}  // namespace cordon::egress
