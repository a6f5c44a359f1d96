#include "cordon/policy/reason.hpp"

#include <algorithm>
#include <iterator>

#include "cordon/policy/hint.hpp"
#include "cordon/policy/text.hpp"
#include "guard.hpp"

namespace cordon::policy {
namespace {

using enum Reason;

struct Wording {
  Reason reason;
  std::string_view code;
  std::string_view cause;
  std::string_view advice;  ///< For where no allow rule would help.
};

constexpr Wording kWordings[] = {
    {kListed, "listed", "listed", ""},
    {kPublic, "public", "public network", ""},
    {kHostNetwork, "host-network", "the host's network", ""},
    {kNotListed, "not-listed", "not listed", "no rule can allow that address"},
    {kPortNotListed, "port-not-listed", "port not listed", "no rule can allow that address"},
    {kDeniedByRule, "denied-by-rule", "denied by a rule", "remove or narrow the deny"},
    {kPrivateAddress, "private-address", "private address", ""},
    {kForbiddenAddress, "forbidden-address", "link-local or forbidden address",
     "no rule can allow it"},
    {kSyntheticAddress, "synthetic-address", "synthetic address",
     "connect by name, or change --synthetic-range"},
    {kNoNetwork, "no-network", "no network", "use --net allowlist"},
    {kInvalidHost, "invalid-host", "not a valid host name or address", ""},
    {kNotTcp, "not-tcp", "not TCP", "only TCP leaves the sandbox"},
    {kPathNotListed, "path-not-listed", "path not listed", "add a rule for this path"},
    {kMethodNotListed, "method-not-listed", "method not listed", "add a rule for this method"},
    {kBranchNotListed, "branch-not-listed", "push not listed",
     "only a rule's #BRANCH can be pushed to"},
    {kNotHttps, "not-https", "plain HTTP", "use HTTPS, or write the rule with http://"},
    {kOtherCredential, "other-credential", "another credential", "send only the exclusive secret"},
    {kNameMismatch, "name-mismatch", "the request names another host", ""},
    {kMalformedRequest, "malformed-request", "malformed or ambiguous request", ""},
    {kOverloaded, "overloaded", "too many connections or names", "try again later"},
    {kLookupFailed, "lookup-failed", "the name did not resolve", "check its spelling"},
    {kUnreachable, "unreachable", "unreachable", ""},
    {kTimedOut, "timed-out", "timed out", ""},
    {kBadCertificate, "bad-certificate", "its certificate failed the check", "check SSL_CERT_FILE"},
    {kCaNotTrusted, "ca-not-trusted", "the client refused cordon's CA",
     "point it at $SSL_CERT_FILE"},
    {kBadResponse, "bad-response", "its response was withheld", ""},
    {kUpstreamFailed, "upstream-failed", "the upstream proxy failed", ""},
};

constexpr bool in_enum_order() {
  std::size_t index = 0;
  for (const Wording& wording : kWordings) {
    if (static_cast<std::size_t>(wording.reason) != index++) return false;
  }
  return index == static_cast<std::size_t>(kUpstreamFailed) + 1;
}
static_assert(in_enum_order());

const Wording& wording_of(Reason reason) { return kWordings[static_cast<std::size_t>(reason)]; }

Scope apparent_scope(const Host& host) {
  if (const auto* address = std::get_if<Address>(&host)) return scope_of(*address);
  const auto& name = std::get<HostName>(host);
  if (name.is_loopback()) return Scope::kLoopback;
  // The public DNS has no host under these (ICANN, RFC 6762, RFC 8375), nor one without a dot.
  constexpr std::string_view kLocalEndings[] = {".internal", ".local", ".home.arpa"};
  const auto ends_in = [&](std::string_view ending) { return name.text().ends_with(ending); };
  const bool local = !has(name.text(), '.') || std::ranges::any_of(kLocalEndings, ends_in);
  return local ? Scope::kPrivate : Scope::kPublic;
}

std::optional<RuleKind> allowing_kind(const Destination& destination, Reason reason) {
  const bool guarded =
      reason == kPrivateAddress ||
      (reason == kSyntheticAddress && std::holds_alternative<HostName>(destination.host));
  if (!guarded && reason != kNotListed && reason != kPortNotListed) return std::nullopt;
  const Scope scope = apparent_scope(destination.host);
  if (scope == Scope::kForbidden) return std::nullopt;
  return guarded || scope != Scope::kPublic ? RuleKind::kAllowPrivate : RuleKind::kAllow;
}

/// A look-up doesn't tell which port the command wants, and loopback has no default.
bool needs_port(const Destination& destination) {
  return destination.port == 0 && apparent_scope(destination.host) == Scope::kLoopback;
}

}  // namespace

std::optional<Reason> reason_from(std::uint8_t number) {
  if (number >= std::size(kWordings)) return std::nullopt;
  return static_cast<Reason>(number);
}

Verdict verdict_of(Reason reason) {
  if (reason < kNotListed) return Verdict::kAllowed;
  return reason < kUnreachable ? Verdict::kDenied : Verdict::kFailed;
}

int http_status_of(Reason reason) {
  if (reason == kMalformedRequest || reason == kInvalidHost) return 400;
  if (reason == kOverloaded) return 503;
  if (reason == kTimedOut) return 504;
  return verdict_of(reason) == Verdict::kFailed ? 502 : 403;
}

std::string_view code_of(Verdict verdict) {
  if (verdict == Verdict::kAllowed) return "allowed";
  return verdict == Verdict::kDenied ? "denied" : "failed";
}

std::string_view code_of(Reason reason) { return wording_of(reason).code; }

std::string allowing_flag(const Destination& destination, Reason reason) {
  const std::optional<RuleKind> kind = allowing_kind(destination, reason);
  if (!kind) return "";
  std::string rule = destination.text() + (needs_port(destination) ? ":PORT" : "");
  // Names hold nothing that a shell acts on, but brackets are a pattern.
  if (rule.starts_with('[')) rule = "'" + rule + "'";
  return std::string(flag_of(*kind)) + " " + rule;
}

std::optional<Rule> allowing_rule(const Destination& destination, Reason reason) {
  const std::optional<RuleKind> kind = allowing_kind(destination, reason);
  if (!kind || needs_port(destination)) return std::nullopt;
  Rule rule{.kind = *kind, .ports = {{destination.port, destination.port}}};
  if (destination.port == 0) rule.ports = {{80, 80}, {443, 443}};
  if (const auto* name = std::get_if<HostName>(&destination.host)) {
    rule.host = *name;
  } else {
    rule.host = Prefix::of(std::get<Address>(destination.host));
  }
  return rule;
}

std::string describe(const Destination& destination, Reason reason, std::string_view detail,
                     std::string_view ceiling) {
  const Wording& wording = wording_of(reason);
  const Verdict verdict = verdict_of(reason);
  std::string line = verdict == Verdict::kAllowed  ? "allowed "
                     : verdict == Verdict::kDenied ? "blocked "
                                                   : "cannot reach ";
  line.append(destination.text()).append(" (").append(wording.cause);
  if (!detail.empty()) line.append(": ").append(detail);
  line += ')';

  const std::string flag = allowing_flag(destination, reason);
  if (!ceiling.empty()) {
    line.append("; ").append(flag).append(" is more than ").append(ceiling).append(" grants");
  } else if (!flag.empty()) {
    line += "; allow it with " + flag;
  } else if (!wording.advice.empty()) {
    line.append("; ").append(wording.advice);
  }
  return line;
}

}  // namespace cordon::policy
