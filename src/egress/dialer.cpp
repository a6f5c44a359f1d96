#include "cordon/egress/dialer.hpp"

#include "cordon/egress/connect.hpp"
#include "cordon/sys/error.hpp"

namespace cordon::egress {
namespace {

using policy::Permit;
using policy::Reason;

/// A public name means itself, whatever resolv.conf says. Only names of the local network, such as
/// "db" or "db.staging" under --allow-private, lean on its search domains.
Search search_for(const policy::HostName& name, const policy::Rule* rule) {
  const bool local = name.text().find('.') == std::string::npos ||
                     (rule != nullptr && rule->kind == policy::RuleKind::kAllowPrivate);
  return local ? Search::kAsConfigured : Search::kNever;
}

void fail(Attempt& attempt, Reason reason, std::string detail) {
  attempt.reason = reason;
  attempt.detail = std::move(detail);
}

}  // namespace

Dialer::Dialer(asio::io_context& io, const policy::Judge& judge)
    : io_(io), judge_(judge), resolver_(io) {}

Task<Dialled> Dialer::dial(policy::Destination destination, wire::control::Protocol /*protocol*/) {
  const policy::Decision decision = judge_.decide(destination);
  Dialled dialled{.attempt = {.destination = destination, .reason = decision.reason}};
  if (!decision.allowed()) co_return dialled;
  const auto permits = co_await check_addresses(dialled.attempt, decision.rule);
  if (!permits.empty()) dialled.socket = co_await dial_directly(dialled.attempt, permits);
  co_return dialled;
}

Task<std::vector<Permit>> Dialer::check_addresses(Attempt& attempt, const policy::Rule* rule) {
  std::vector<Permit> permits;
  Lookup lookup;
  if (const auto* name = std::get_if<policy::HostName>(&attempt.destination.host)) {
    auto resolving = resolver_.resolve(name->text(), search_for(*name, rule));
    lookup = co_await std::move(resolving);
  } else {
    lookup.endpoints.emplace_back(std::get<policy::Address>(attempt.destination.host), 0);
  }
  if (lookup.endpoints.empty()) {
    fail(attempt, lookup.overloaded ? Reason::kOverloaded : Reason::kLookupFailed, lookup.error);
    co_return permits;
  }
  const auto* own = own_.current();
  if (own == nullptr) {
    fail(attempt, Reason::kOverloaded,
         "cannot list this machine's addresses: " + sys::error_text(errno));
    co_return permits;
  }

  std::optional<Attempt> refusal;
  for (const Endpoint& endpoint : lookup.endpoints) {
    const auto decision = judge_.decide_address(attempt.destination, endpoint.address(), *own);
    if (decision.permit) {
      permits.push_back(*decision.permit);
    } else if (!refusal) {
      refusal = attempt;
      refusal->reason = decision.reason;
      refusal->address = endpoint.address().text();
    }
  }
  if (permits.empty() && refusal) {
    attempt = *refusal;
    if (std::holds_alternative<policy::HostName>(attempt.destination.host)) {
      attempt.detail = attempt.address;
    }
  }
  co_return permits;
}

Task<sys::Fd> Dialer::dial_directly(Attempt& attempt, const std::vector<Permit>& permits) {
  std::vector<Endpoint> endpoints;
  endpoints.reserve(permits.size());
  for (const Permit& permit : permits) endpoints.emplace_back(permit.address(), permit.port());
  Connection connection = co_await connect_first(io_, endpoints, kConnectTime);
  attempt.address = permits[connection.index].address().text();
  if (connection.error_number == ETIMEDOUT) {
    fail(attempt, Reason::kTimedOut, {});
  } else if (!connection.socket) {
    const bool exhausted = is_exhaustion(connection.error_number);
    fail(attempt, exhausted ? Reason::kOverloaded : Reason::kUnreachable,
         sys::error_text(connection.error_number));
  }
  co_return std::move(connection.socket);
}

}  // namespace cordon::egress
