#include "dialer.hpp"

#include <algorithm>

#include "cordon/io/connect.hpp"
#include "cordon/sys/error.hpp"
#include "service_dialer.hpp"

namespace cordon::egress {
namespace {

using io::Task;
using policy::Permit;
using policy::Reason;
using upstream::ProxyFailure;
using upstream::Route;
using wire::control::Protocol;

/// A public name means itself, whatever resolv.conf says. Only names of the local network, such as
/// "db" or "db.staging" under --allow-private, lean on its search domains.
io::Search search_for(const policy::HostName& name, const policy::Rule* rule) {
  const bool local = name.text().find('.') == std::string::npos ||
                     (rule != nullptr && rule->kind == policy::RuleKind::kAllowPrivate);
  return local ? io::Search::kAsConfigured : io::Search::kOff;
}

bool is_delegated(const policy::Judge& judge, const policy::Destination& destination) {
  const auto* name = std::get_if<policy::HostName>(&destination.host);
  return name != nullptr && !name->is_loopback() && judge.delegates(destination);
}

bool is_loopback(const Permit& permit) { return permit.address().is_loopback(); }

bool takes_requests(const Route& route) { return route && route->speaks_http(); }

/// IPv4 first: this machine's routes say nothing of the proxy's, and every proxy has IPv4.
std::vector<policy::Destination> targets_for_proxy(const std::vector<Permit>& permits) {
  std::vector<policy::Destination> targets;
  for (const bool v4 : {true, false}) {
    for (const Permit& permit : permits) {
      if (permit.address().is_v4() == v4) targets.push_back({permit.address(), permit.port()});
    }
  }
  if (targets.size() > Dialer::kMaxAddressesByProxy) {
    targets.erase(targets.begin() + Dialer::kMaxAddressesByProxy, targets.end());
  }
  return targets;
}

}  // namespace

void Dialer::Call::fail(Reason reason, std::string detail) {
  attempt.reason = reason;
  attempt.detail = std::move(detail);
}

void Dialer::Call::settle(io::Connection connection) {
  socket = std::move(connection.socket);
  if (connection.error_number == ETIMEDOUT) {
    fail(Reason::kTimedOut, {});
  } else if (!socket) {
    fail(io::is_exhaustion(connection.error_number) ? Reason::kOverloaded : Reason::kUnreachable,
         sys::error_text(connection.error_number));
  }
}

Dialer::Dialer(asio::io_context& io, const policy::Judge& judge, const upstream::Upstream& upstream,
               io::Resolver& resolver, upstream::Connector& connector)
    : io_(io),
      judge_(judge),
      upstream_(upstream),
      resolver_(resolver),
      connector_(connector),
      router_(io, upstream, resolver_, own_) {}

Task<Dialled> Dialer::dial(std::shared_ptr<Transfer> transfer, Protocol protocol) {
  const policy::Destination destination = transfer->attempt.destination;
  const policy::Judge owner_of_the_rule = judge_;
  Call call{{.attempt = {.destination = destination}}, judge_.decide(destination), transfer};
  call.attempt.reason = call.decision.reason;
  if (!call.decision.allowed()) co_return std::move(call);
  if (const policy::ServiceLink* link = service_named(judge_.policy(), destination)) {
    co_await dial_service(call, *link);
    call.attempt.inspected = call.decision.inspected;
    co_return std::move(call);
  }

  const std::vector<Route> routes = co_await choose_routes(call, protocol);
  bool goes_on = true;
  for (std::size_t i = 0; i < routes.size() && goes_on && !call.socket; ++i) {
    const io::Clock::duration limit = i + 1 < routes.size() ? kFailOverTime : kConnectTime;
    call.attempt = {.destination = destination, .reason = call.decision.reason};
    if (const Route& route = routes[i]) {
      goes_on = co_await dial_through(call, *route, limit);
    } else {
      co_await dial_directly(call, limit);
    }
  }
  call.attempt.inspected = call.decision.inspected;
  // A live change may have come meanwhile.
  const bool has_changed = &judge_.policy() != &owner_of_the_rule.policy();
  if (has_changed && judge_.decide(destination).inspected) call.attempt.inspected = true;
  if (call.socket && has_changed && is_denied(judge_, call.attempt)) {
    call.socket.reset();
    call.fail(Reason::kDeniedByRule, {});
  }
  if (call.socket && !transfer->keep(call.socket)) {
    call.socket.reset();
    call.fail(Reason::kOverloaded, sys::error_text(EMFILE));
  }
  co_return std::move(call);
}

Task<std::vector<Route>> Dialer::choose_routes(Call& call, Protocol protocol) {
  const policy::Destination& destination = call.attempt.destination;
  std::vector<Route> none;
  if (!upstream_.is_configured() || !is_delegated(judge_, destination)) {
    co_await check_addresses(call);
    if (call.permits.empty()) co_return none;
  }
  // To a proxy, a loopback address means the proxy's own machine.
  if (!upstream_.is_configured() || std::ranges::any_of(call.permits, is_loopback)) {
    co_return std::vector<Route>(1);
  }

  call.plain_http = protocol == Protocol::kHttp;
  upstream::Routes routes = co_await router_.routes_to(destination, call.plain_http);
  // Every proxy tunnels to port 443, so there the client's first bytes needn't be waited for.
  if (protocol == Protocol::kUnknown && destination.port != 443) {
    const upstream::Routes if_http = co_await router_.routes_to(destination, true);
    call.needs_protocol = if_http.in_order != routes.in_order ||
                          std::ranges::any_of(if_http.in_order, takes_requests);
    if (call.needs_protocol) co_return none;
  }
  if (routes.in_order.empty()) call.fail(Reason::kUpstreamFailed, routes.error);
  co_return std::move(routes.in_order);
}

Task<> Dialer::check_addresses(Call& call) {
  const policy::Destination& destination = call.attempt.destination;
  const auto* name = std::get_if<policy::HostName>(&destination.host);
  const io::Search search =
      name != nullptr ? search_for(*name, call.decision.rule) : io::Search::kOff;
  const io::Lookup lookup = co_await resolver_.resolve(destination.host, search);
  if (lookup.overloaded) co_return call.fail(Reason::kOverloaded, lookup.error);
  if (lookup.endpoints.empty()) {
    call.fail(Reason::kLookupFailed, lookup.error);
    if (upstream_.is_configured() && !judge_.delegates(destination)) {
      call.attempt.detail +=
          "; if only the proxy can resolve it, add --upstream-resolves " + destination.text();
    }
    co_return;
  }
  const auto* own = own_.current();
  if (own == nullptr) {
    co_return call.fail(Reason::kOverloaded,
                        "cannot list this machine's addresses: " + sys::error_text(errno));
  }

  for (const io::Endpoint& endpoint : lookup.endpoints) {
    const auto decision = judge_.decide_address(destination, endpoint.address(), *own);
    if (decision.permit) call.permits.push_back(*decision.permit);
  }
  if (!call.permits.empty()) co_return;
  const policy::Address first = lookup.endpoints.front().address();
  call.attempt.address = first.text();
  call.fail(judge_.decide_address(destination, first, *own).reason,
            name != nullptr ? first.text() : "");
}

Task<> Dialer::dial_directly(Call& call, io::Clock::duration limit) {
  if (call.permits.empty())
    co_await check_addresses(call);  // Skipped for a name that a proxy would resolve.
  if (call.permits.empty()) co_return;
  if (const policy::ServiceLink* link = service_behind(judge_.policy(), call.permits)) {
    co_return co_await dial_service(call, *link);
  }

  std::vector<io::Endpoint> endpoints;
  endpoints.reserve(call.permits.size());
  for (const Permit& permit : call.permits) endpoints.emplace_back(permit.address(), permit.port());
  io::Connection connection = co_await io::connect_first(io_, endpoints, limit);
  call.attempt.address = call.permits[connection.index].address().text();
  call.settle(std::move(connection));
}

Task<> Dialer::dial_service(Call& call, const policy::ServiceLink& link) {
  const policy::ServiceLink service = link;  // The policy may be replaced during the wait.
  io::Connection connection = co_await connect_to_service(io_, service, io::after(kConnectTime));
  call.attempt.address = "service " + service.name;
  if (connection.error_number == EPIPE) {
    co_return call.fail(Reason::kUnreachable, "the service " + service.name + " isn't running");
  }
  call.settle(std::move(connection));
}

Task<bool> Dialer::dial_through(Call& call, const upstream::Proxy& proxy,
                                io::Clock::duration limit) {
  const policy::Destination wanted = call.attempt.destination;
  const bool delegated = is_delegated(judge_, wanted);
  const auto targets = delegated ? std::vector(1, wanted) : targets_for_proxy(call.permits);
  call.attempt.delegated = delegated;

  std::optional<ProxyFailure> failure;
  for (const policy::Destination& target : targets) {
    if (!delegated) call.attempt.address = policy::host_text(target.host);
    const upstream::ProxyOrder order{proxy, wanted, target};
    const bool last = &target == &targets.back();
    const io::Clock::duration time = last ? limit : kFailOverTime;
    auto opened = co_await connector_.open(order, call.plain_http, time, call.transfer);
    call.socket = std::move(opened.socket);
    failure = std::move(opened.failure);
    // A time-out may be this address's fault, so the next one is tried then too.
    if (!failure ||
        (failure->kind != ProxyFailure::Kind::kOriginDown && failure->reason != Reason::kTimedOut))
      break;
  }
  if (!failure && call.plain_http && proxy.speaks_http()) call.asked_proxy = proxy.text();
  if (!failure) co_return false;
  call.fail(failure->reason, failure->detail);
  if (failure->kind == ProxyFailure::Kind::kProxyDown) router_.cool_down(proxy);
  co_return failure->kind == ProxyFailure::Kind::kProxyDown;
}

}  // namespace cordon::egress
