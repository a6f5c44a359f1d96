#include "cordon/policy/judge.hpp"

#include <algorithm>

#include "cordon/policy/hint.hpp"
#include "guard.hpp"
#include "rule_index.hpp"

namespace cordon::policy {
namespace {

using Matches = RuleIndex::Matches;

/// How far a rule lets a connection go. Each includes those before it.
enum class Reach { kNowhere, kPublic, kPrivateNetworks, kThisMachine, kLoopback };

Reach reach_of(const Rule& rule) {
  if (rule.kind == RuleKind::kAllow) return Reach::kPublic;
  if (rule.kind == RuleKind::kAllowLan) return Reach::kPrivateNetworks;
  if (rule.kind != RuleKind::kAllowPrivate) return Reach::kNowhere;
  const bool names_port = rule.ports.size() == 1 && rule.ports.front() != PortRange{};
  const bool wide_block = std::holds_alternative<Prefix>(rule.host) && !rule.is_loopback();
  return names_port && !wide_block ? Reach::kLoopback : Reach::kThisMachine;
}

Reach reach_needed(const Address& address, std::span<const Address> own) {
  const Scope scope = scope_of(address);
  if (scope == Scope::kLoopback) return Reach::kLoopback;
  const Address untranslated = ipv4_behind_nat64(address).value_or(address);
  if (std::ranges::find(own, untranslated) != own.end()) return Reach::kThisMachine;
  return scope == Scope::kPublic ? Reach::kPublic : Reach::kPrivateNetworks;
}

bool has_port(const Rule& rule, std::uint16_t port) {
  return std::ranges::any_of(rule.ports, [&](PortRange range) { return range.contains(port); });
}

const Rule* first_of(const Matches& matches, RuleKind kind, std::uint16_t port) {
  const auto found = std::ranges::find_if(
      matches, [&](const Rule* rule) { return rule->kind == kind && has_port(*rule, port); });
  return found == matches.end() ? nullptr : *found;
}

/// The ports worth trying: if any is allowed, the lowest one starts an allow or follows a deny.
std::vector<std::uint16_t> boundary_ports(const Matches& matches) {
  std::vector<std::uint16_t> ports = {1};
  for (const Rule* rule : matches) {
    for (const PortRange range : rule->ports) {
      if (rule->grants()) ports.push_back(range.first);
      if (!rule->grants() && range.last != PortRange{}.last) ports.push_back(range.last + 1);
    }
  }
  return ports;
}

std::array<Address, 2> loopback_addresses() {
  return {Address::parse("127.0.0.1").value(), Address::parse("::1").value()};
}

struct Grant {
  Decision decision;
  Reach reach = Reach::kNowhere;
};

/// What the allow rules among `matches` give to one port, of those that reach at least `least`.
Grant grant_from(const Matches& matches, std::uint16_t port, bool public_mode,
                 Reach least = Reach::kPublic) {
  // Path rules are compared with whole-host rules by reach, with loopback ranked as this machine.
  const auto rank = [](Reach reach) { return std::min(reach, Reach::kThisMachine); };
  Grant whole;
  if (public_mode && port != 0 && least == Reach::kPublic) {
    whole = {{.reason = Reason::kPublic}, Reach::kPublic};
  }
  Grant by_path;
  for (const Rule* rule : matches) {
    const Reach reach = reach_of(*rule);
    if (reach < least) continue;
    if (!has_port(*rule, port)) {
      if (whole.reach == Reach::kNowhere) whole.decision.reason = Reason::kPortNotListed;
      continue;
    }
    Grant& grant = rule->narrows() ? by_path : whole;
    if (reach > grant.reach) grant = {{.reason = Reason::kListed, .rule = rule}, reach};
    // The paths are fixed before the address is known, so only the furthest-reaching ones count.
    if (!rule->narrows() || reach != grant.reach) continue;
    grant.decision.paths.push_back(rule->path.empty() ? "/" : rule->path);
    grant.decision.narrow.push_back(rule);
    grant.decision.inspected |= rule->scheme != Scheme::kHttp;
  }
  return rank(by_path.reach) > rank(whole.reach) ? by_path : whole;
}

}  // namespace

struct Judge::Index {
  explicit Index(NetworkPolicy network) : policy(std::move(network)), rules(policy.rules) {}

  bool public_mode() const { return policy.mode == NetworkMode::kPublic; }

  Decision without_gateway() const {
    return {policy.mode == NetworkMode::kHost ? Reason::kHostNetwork : Reason::kNoNetwork};
  }

  const Rule* denial(const Address& address, std::uint16_t port) const {
    if (const Rule* rule = first_of(rules.find(address), RuleKind::kDeny, port)) return rule;
    const auto inside = ipv4_behind_nat64(address);
    return inside ? first_of(rules.find(*inside), RuleKind::kDeny, port) : nullptr;
  }

  Grant for_name(const Matches& matches, std::uint16_t port) const {
    if (const Rule* rule = first_of(matches, RuleKind::kDeny, port)) {
      return {{Reason::kDeniedByRule, rule}};
    }
    return grant_from(matches, port, public_mode());
  }

  Decision for_literal(const Address& address, std::uint16_t port,
                       std::span<const Address> own = {}) const {
    if (const Rule* rule = denial(address, port)) return {Reason::kDeniedByRule, rule};
    if (scope_of(address) == Scope::kForbidden) return {Reason::kForbiddenAddress};
    if (policy.synthetic_range.contains(address)) return {Reason::kSyntheticAddress};
    const Reach needed = reach_needed(address, own);
    const Matches matches = rules.find(address);
    Decision decision = grant_from(matches, port, public_mode(), needed).decision;
    if (decision.reason == Reason::kNotListed && needed > Reach::kPublic) {
      decision.reason = Reason::kPrivateAddress;
    }
    return decision;
  }

  /// localhost is allowed if either of its addresses is.
  Decision for_localhost(std::uint16_t port) const {
    const auto [v4, v6] = loopback_addresses();
    const Decision first = for_literal(v4, port);
    const Decision second = for_literal(v6, port);
    return !first.allowed() && second.allowed() ? second : first;
  }

  /// `address` is what an allowed name resolved to.
  Decision for_resolved(const Grant& name, const Address& address, std::uint16_t port,
                        std::span<const Address> own) const {
    if (const Rule* rule = denial(address, port)) return {Reason::kDeniedByRule, rule};
    if (scope_of(address) == Scope::kForbidden) return {Reason::kForbiddenAddress};
    const Reach needed = reach_needed(address, own);
    if (name.reach >= needed) return name.decision;

    // The gateway knows only the name, so it couldn't hold the connection to an address's paths.
    Matches matches = rules.find(ipv4_behind_nat64(address).value_or(address));
    if (ipv4_behind_nat64(address)) std::ranges::copy(rules.find(address), back_inserter(matches));
    std::erase_if(matches, [](const Rule* rule) { return rule->narrows(); });
    if (const Grant landing = grant_from(matches, port, false, needed); landing.reach >= needed) {
      Decision decision = name.decision;
      decision.reason = Reason::kListed;
      decision.rule = landing.decision.rule;
      return decision;
    }
    return {policy.synthetic_range.contains(address) ? Reason::kSyntheticAddress
                                                     : Reason::kPrivateAddress};
  }

  Decision for_destination(const Destination& destination) const {
    const auto* name = std::get_if<HostName>(&destination.host);
    if (name == nullptr) return for_literal(std::get<Address>(destination.host), destination.port);
    if (name->is_loopback()) return for_localhost(destination.port);
    return for_name(rules.find(*name), destination.port).decision;
  }

  Decision for_connection(const Destination& destination, const Address& address,
                          std::span<const Address> own) const {
    const std::uint16_t port = destination.port;
    const auto* name = std::get_if<HostName>(&destination.host);
    if (name != nullptr && !name->is_loopback()) {
      const Grant grant = for_name(rules.find(*name), port);
      return grant.decision.allowed() ? for_resolved(grant, address, port, own) : grant.decision;
    }
    const auto loopback = loopback_addresses();
    const bool belongs = name != nullptr ? std::ranges::find(loopback, address) != loopback.end()
                                         : address == std::get<Address>(destination.host);
    if (!belongs) return {Reason::kLookupFailed};
    const Decision decision = for_literal(address, port, own);
    const Decision before = name != nullptr ? for_localhost(port) : for_literal(address, port);
    // The gateway enforces the paths that were decided before the address was known.
    const bool enforced = decision.narrow.empty() || decision.narrow == before.narrow;
    return enforced ? decision : Decision{Reason::kPathNotListed};
  }

  NetworkPolicy policy;
  RuleIndex rules;
};

Judge::Judge(NetworkPolicy policy) : index_(std::make_shared<Index>(std::move(policy))) {
  index_->policy.check();
}

const NetworkPolicy& Judge::policy() const { return index_->policy; }

Decision Judge::decide_name(const HostName& name) const {
  if (!policy().has_gateway()) return index_->without_gateway();
  if (name.is_loopback()) {
    for (const Destination& forward : loopback_forwards()) {
      if (Decision decision = decide({name, forward.port}); decision.allowed()) return decision;
    }
    return {Reason::kPrivateAddress};
  }
  const Matches matches = index_->rules.find(name);
  const bool listed = std::ranges::any_of(matches, &Rule::grants);
  Decision refusal;
  for (const std::uint16_t port : boundary_ports(matches)) {
    const Decision decision = index_->for_name(matches, port).decision;
    if (decision.allowed()) return {decision.reason, decision.rule};
    // A deny of some ports isn't why a name that nothing allows is refused.
    if (decision.rule != nullptr &&
        (listed || index_->public_mode() || decision.rule->ports.front() == PortRange{})) {
      refusal = decision;
    }
  }
  return refusal;
}

Decision Judge::decide(const Destination& destination) const {
  if (!policy().has_gateway()) return index_->without_gateway();
  Decision decision = index_->for_destination(destination);
  if (!decision.allowed()) return decision;
  decision.inspected |=
      (policy().learns_paths && destination.port == 443) || !secret_rules(destination).empty();
  return decision;
}

Decision Judge::decide_address(const Destination& destination, const Address& address,
                               std::span<const Address> own) const {
  Decision decision = policy().has_gateway() ? index_->for_connection(destination, address, own)
                                             : index_->without_gateway();
  if (!decision.allowed()) return decision;
  decision.permit = Permit(address, destination.port);
  if (!policy().secrets.empty() || policy().learns_paths) {
    decision.inspected = decide(destination).inspected;
  }
  return decision;
}

std::vector<const Rule*> Judge::secret_rules(const Destination& destination) const {
  if (policy().secrets.empty()) return {};
  const auto* name = std::get_if<HostName>(&destination.host);
  Matches matches;
  if (name == nullptr) {
    matches = index_->rules.find(std::get<Address>(destination.host));
  } else {
    matches = name->is_loopback() ? index_->rules.find(loopback_addresses().front())
                                  : index_->rules.find(*name);
  }
  std::erase_if(matches, [&](const Rule* rule) {
    return rule->secret.empty() || !has_port(*rule, destination.port);
  });
  return matches;
}

bool Judge::denies(const Destination& destination) const {
  return decide(destination).reason == Reason::kDeniedByRule;
}

bool Judge::asks(const Destination& destination) const {
  if (!policy().ask) return false;
  const auto* name = std::get_if<HostName>(&destination.host);
  const bool looked_up = name != nullptr && destination.port == 0;
  const Reason reason = (looked_up ? decide_name(*name) : decide(destination)).reason;
  const std::optional<Rule> rule = allowing_rule(destination, reason);
  return rule && rule->kind == RuleKind::kAllow;
}

bool Judge::delegates(const Destination& destination) const {
  const auto* name = std::get_if<HostName>(&destination.host);
  return name != nullptr && first_of(index_->rules.find(*name), RuleKind::kUpstreamResolves,
                                     destination.port) != nullptr;
}

}  // namespace cordon::policy
