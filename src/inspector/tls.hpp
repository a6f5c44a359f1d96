#pragma once

#include "authority.hpp"
#include "roots.hpp"

namespace cordon::inspector {

/// Makes the TLS sessions of both sides. Its calls throw SetupError.
class Tls {
 public:
  /// The command's peer, with a certificate for `host`.
  Owned<SSL> server_for(const policy::Host& host);
  /// Finishes its handshake only with an origin that has a trusted certificate for `host`.
  Owned<SSL> client_for(const policy::Host& host, bool offer_http2);

  Authority authority;
  Roots roots;

 private:
  // Made on first use, since each takes milliseconds and memory.
  Owned<SSL_CTX> server_{nullptr, nullptr};
  Owned<SSL_CTX> client_{nullptr, nullptr};
};

}  // namespace cordon::inspector
