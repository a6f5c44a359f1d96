#pragma once

#include <optional>
#include <vector>

#include "cordon/egress/egress.hpp"
#include "cordon/egress/own_addresses.hpp"
#include "cordon/egress/resolver.hpp"
#include "cordon/wire/control.hpp"

namespace cordon::egress {

/// What became of a request for a connection.
struct Dialled {
  Attempt attempt;
  sys::Fd socket;               ///< Behaves as the origin. Empty if there is no connection.
  bool needs_protocol = false;  ///< Nothing was tried: the route depends on what the client speaks.
};

/// Decides, resolves, checks each address, and connects to one that it checked.
class Dialer {
 public:
  static constexpr std::chrono::seconds kConnectTime{30};

  Dialer(asio::io_context& io, const policy::Judge& judge);

  Task<Dialled> dial(policy::Destination destination, wire::control::Protocol protocol);

 private:
  /// The addresses that may be dialled. If there is none, `attempt` says why.
  Task<std::vector<policy::Permit>> check_addresses(Attempt& attempt, const policy::Rule* rule);
  Task<sys::Fd> dial_directly(Attempt& attempt, const std::vector<policy::Permit>& permits);

  asio::io_context& io_;
  const policy::Judge& judge_;
  Resolver resolver_;
  OwnAddresses own_;
};

}  // namespace cordon::egress
