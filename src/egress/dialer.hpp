#pragma once

#include <optional>
#include <vector>

#include "cordon/io/connect.hpp"
#include "cordon/upstream/router.hpp"
#include "cordon/wire/control.hpp"
#include "transfer.hpp"

namespace cordon::egress {

/// What became of a request for a connection.
struct Dialled {
  Attempt attempt;
  sys::Fd socket;               ///< Behaves as the origin. Empty if there is no connection.
  bool needs_protocol = false;  ///< Nothing was tried: the route depends on what the client speaks.
  std::string asked_proxy;      ///< The proxy that gets the request, if it is plain HTTP.
};

/// Decides, resolves, checks each address, and connects to one that it checked: directly, or by
/// asking a proxy for that address.
class Dialer {
 public:
  static constexpr std::chrono::seconds kConnectTime{30};
  /// For a step that has an alternative: another route, or another address.
  static constexpr std::chrono::seconds kFailOverTime{5};
  static constexpr std::size_t kMaxAddressesByProxy = 4;

  Dialer(asio::io_context& io, const policy::Judge& judge, const upstream::Upstream& upstream,
         io::Resolver& resolver, upstream::Connector& connector);

  /// Connects to the destination of `transfer`, which hears what a proxy does afterwards.
  io::Task<Dialled> dial(std::shared_ptr<Transfer> transfer, wire::control::Protocol protocol);

 private:
  /// One request, as it goes from step to step.
  struct Call : Dialled {
    void fail(policy::Reason reason, std::string detail);
    /// Takes the socket, or says in the attempt why there is none.
    void settle(io::Connection connection);

    policy::Decision decision;
    std::shared_ptr<upstream::ConnectionObserver> transfer;
    bool plain_http = false;
    std::vector<policy::Permit> permits;
  };

  /// Fills `permits`, or says in the attempt why there is none.
  io::Task<> check_addresses(Call& call);
  /// Empty if the call has failed or needs its protocol.
  io::Task<std::vector<upstream::Route>> choose_routes(Call& call,
                                                       wire::control::Protocol protocol);
  io::Task<> dial_directly(Call& call, io::Clock::duration limit);
  io::Task<> dial_service(Call& call, const policy::ServiceLink& link);
  /// Whether the next route is worth trying.
  io::Task<bool> dial_through(Call& call, const upstream::Proxy& proxy, io::Clock::duration limit);

  asio::io_context& io_;
  const policy::Judge& judge_;
  const upstream::Upstream& upstream_;
  io::Resolver& resolver_;
  upstream::Connector& connector_;
  io::OwnAddresses own_;
  upstream::Router router_;
};

}  // namespace cordon::egress
