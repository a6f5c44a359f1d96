#pragma once

#include <optional>
#include <vector>

#include "cordon/egress/egress.hpp"
#include "cordon/egress/forwarder.hpp"
#include "cordon/egress/own_addresses.hpp"
#include "cordon/egress/resolver.hpp"
#include "cordon/egress/router.hpp"
#include "cordon/egress/tls.hpp"
#include "cordon/wire/control.hpp"

namespace cordon::egress {

/// What became of a request for a connection.
struct Dialled {
  Attempt attempt;
  sys::Fd socket;               ///< Behaves as the origin. Empty if there is no connection.
  bool needs_protocol = false;  ///< Nothing was tried: the route depends on what the client speaks.
};

/// Decides, resolves, checks each address, and connects to one that it checked: directly, or by
/// asking a proxy for that address.
class Dialer {
 public:
  static constexpr std::chrono::seconds kConnectTime{30};
  /// For a step that has an alternative: another route, or another address.
  static constexpr std::chrono::seconds kFailOverTime{5};
  static constexpr std::size_t kMaxAddressesByProxy = 4;

  Dialer(asio::io_context& io, const policy::Judge& judge, const Upstream& upstream,
         Observer& observer, Tasks& deliveries);

  Task<Dialled> dial(policy::Destination destination, wire::control::Protocol protocol);

 private:
  /// One request, as it goes from step to step.
  struct Call : Dialled {
    void fail(policy::Reason reason, std::string detail);

    policy::Decision decision;
    bool plain_http = false;
    std::vector<policy::Permit> permits;
  };

  /// Fills `permits`, or says in the attempt why there is none.
  Task<> check_addresses(Call& call);
  /// Empty if the call has failed or needs its protocol.
  Task<std::vector<Route>> choose_routes(Call& call, wire::control::Protocol protocol);
  Task<> dial_directly(Call& call, Clock::duration limit);
  /// Whether the next route is worth trying.
  Task<bool> dial_through(Call& call, const Proxy& proxy, Clock::duration limit);
  Task<std::optional<ProxyFailure>> place_order(Call& call, const ProxyOrder& order,
                                                Clock::duration limit);
  Task<Link> connect_to(const Proxy& proxy, Clock::duration limit);

  asio::io_context& io_;
  const policy::Judge& judge_;
  const Upstream& upstream_;
  Resolver resolver_;
  OwnAddresses own_;
  Router router_;
  TlsClient tls_;
  Forwarder forwarder_;
};

}  // namespace cordon::egress
