#pragma once

#include <memory>
#include <string>

#include "cordon/egress/socket.hpp"
#include "cordon/policy/host.hpp"

namespace cordon::egress {

/// A socket, or why there is none.
struct Link {
  sys::Fd socket;
  std::string error;
};

/// TLS to an https proxy. OpenSSL is loaded on first use.
class TlsClient {
 public:
  /// Bytes on their way to a proxy are encrypted among `deliveries`.
  TlsClient(asio::io_context& io, Tasks& deliveries);
  ~TlsClient();

  /// Shakes hands, checks the certificate, and returns a socket that carries the clear text.
  Task<Link> secure(sys::Fd connected, const policy::Host& server, Clock::duration limit);

 private:
  struct Context;
  class Session;

  asio::io_context& io_;
  Tasks& deliveries_;
  std::unique_ptr<Context> context_;
  Tasks tasks_;
};

}  // namespace cordon::egress
