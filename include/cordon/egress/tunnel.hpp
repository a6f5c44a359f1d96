#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cordon/egress/proxy.hpp"
#include "cordon/egress/socket.hpp"
#include "cordon/policy/reason.hpp"

namespace cordon::egress {

/// What a proxy is asked for.
struct ProxyOrder {
  Proxy proxy;
  policy::Destination wanted;  ///< As the client named it.
  policy::Destination target;  ///< The checked address, or `wanted` if the proxy may resolve it.
};

/// Why a proxy didn't do as it was asked.
struct ProxyFailure {
  enum class Kind : std::uint8_t {
    kProxyDown,   ///< Another proxy may do better.
    kOriginDown,  ///< Another address may do better.
    kRefused,
  };

  /// From the status of an HTTP proxy's own answer.
  static ProxyFailure of_status(const ProxyOrder& order, int status);
  static ProxyFailure down(const Proxy& proxy, const std::string& what);

  Kind kind = Kind::kProxyDown;
  policy::Reason reason = policy::Reason::kUpstreamFailed;
  std::string detail;
};

/// Asks the proxy on `socket` for a tunnel. Unless that fails, the socket's next byte is the
/// origin's.
Task<std::optional<ProxyFailure>> open_tunnel(Socket& socket, const ProxyOrder& order);

}  // namespace cordon::egress
