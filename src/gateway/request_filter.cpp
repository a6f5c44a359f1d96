#include "request_filter.hpp"

#include <utility>

namespace cordon::gateway {
namespace {

using policy::Reason;
using wire::http::Request;

constexpr std::uint16_t kHttpPort = 80;

/// Removes an offer to upgrade to HTTP/2 or TLS, in which this filter couldn't read later requests.
/// A server may ignore such an offer anyway, so clients cope.
void remove_unreadable_upgrade(Request& request) {
  for (const std::string_view protocol :
       {"h2c", "h2", "HTTP/2.0", "TLS/1.0", "TLS/1.1", "TLS/1.2"}) {
    if (request.lists("Upgrade", protocol)) request.remove("Upgrade");
  }
}

bool usually_has_body(const Request& request) {
  return request.method == "POST" || request.method == "PUT" || request.method == "PATCH";
}

}  // namespace

RequestFilter::RequestFilter(const policy::Judge& judge, policy::Destination destination)
    : judge_(judge), destination_(std::move(destination)) {}

const policy::Decision& RequestFilter::decision() const {
  const std::size_t rules = judge_.policy().rules.size();
  if (std::exchange(rules_seen_, rules) != rules) decision_ = judge_.decide(destination_);
  return decision_;
}

Refusal RequestFilter::refusal(Reason reason, std::string detail) const {
  return Refusal::of(destination_, reason, std::move(detail));
}

std::optional<Refusal> RequestFilter::check_destination() const {
  if (decision().allowed()) return std::nullopt;
  return refusal(decision().reason);
}

std::optional<Refusal> RequestFilter::check_claim(
    const std::optional<policy::Host>& claimed) const {
  if (!claimed) return refusal(Reason::kNameMismatch);
  // "localhost" is one machine under many names, and is treated as the address that it is.
  const auto* dialled = std::get_if<policy::HostName>(&destination_.host);
  if (dialled != nullptr && !dialled->is_loopback()) {
    if (*claimed == destination_.host) return std::nullopt;
    return refusal(Reason::kNameMismatch, policy::host_text(*claimed));
  }
  const policy::Destination meant{*claimed, destination_.port};
  if (!judge_.denies(meant)) return std::nullopt;
  return Refusal::of(meant, Reason::kDeniedByRule);
}

std::optional<Refusal> RequestFilter::check_server_name(std::string_view name) const {
  return check_claim(policy::parse_host(name));
}

std::optional<Refusal> RequestFilter::check_authority(std::string_view authority) const {
  const auto claimed = policy::Destination::parse(authority, destination_.port);
  return check_claim(claimed ? std::optional(claimed->host) : std::nullopt);
}

// Its host names are compressed, and this filter can't read them. Shared front ends listen on port
// 80; gRPC services, which need it, seldom do.
std::optional<Refusal> RequestFilter::check_http2() const {
  if (destination_.port != kHttpPort) return std::nullopt;
  return refusal(Reason::kMalformedRequest, "HTTP/2 without TLS");
}

std::optional<Refusal> RequestFilter::check_target(const Request& request) const {
  if (request.method == "CONNECT") {
    return has_paths() ? refusal(Reason::kPathNotListed) : check_authority(request.target);
  }
  const auto absolute = wire::http::AbsoluteTarget::parse(request.target);
  if (absolute) {
    if (auto refused = check_authority(absolute->authority)) return refused;
  } else if (!request.target.starts_with('/') && request.target != "*") {
    return refusal(Reason::kMalformedRequest);
  }
  const std::string& path = absolute ? absolute->path : request.target;
  if (!has_paths() || decision().inspected) return std::nullopt;
  policy::Request asked{.method = request.method, .target = path};
  for (const auto& [name, value] : request.fields) {
    if (policy::is_method_override(name)) asked.overrides.push_back(value);
  }
  const policy::RequestDecision verdict = judge_.decide_request(destination_, asked);
  if (verdict.allowed()) return std::nullopt;
  Refusal refused = refusal(verdict.reason);
  refused.explanation = policy::describe(destination_, asked, verdict);
  return refused;
}

std::optional<Refusal> RequestFilter::check_request(Request& request) const {
  if (auto refused = check_destination()) return refused;
  if (const std::string_view host = request.find("Host").value_or(""); !host.empty()) {
    if (auto refused = check_authority(host)) return refused;
  }
  if (auto refused = check_target(request)) return refused;
  remove_unreadable_upgrade(request);
  if (has_paths() && request.find("Upgrade")) return refusal(Reason::kPathNotListed, "an upgrade");

  // A server that leaves a body unread takes it for the next request, unless it closes first.
  if (request.framing.has_body() && (has_paths() || !usually_has_body(request))) {
    request.set("Connection", "close");
  }
  return std::nullopt;
}

}  // namespace cordon::gateway
