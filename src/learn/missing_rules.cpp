#include <algorithm>

#include "cordon/learn/rules.hpp"

namespace cordon::learn {
namespace {

using policy::Destination;
using policy::Rule;
using policy::RuleKind;

/// The fewest rules for exactly these ports of one host.
void add_ports(const policy::Host& host, std::set<std::uint16_t> ports,
               std::set<std::string>& rules) {
  if (ports.contains(80) && ports.contains(443)) {
    const std::string with_port = Destination{host, 80}.text();
    rules.insert(with_port.substr(0, with_port.rfind(':')));
    ports.erase(80);
    ports.erase(443);
  }
  for (auto port = ports.begin(); port != ports.end();) {
    const std::uint16_t first = *port;
    std::uint16_t last = first;
    while (++port != ports.end() && *port == last + 1) last = *port;
    rules.insert(Destination{host, first}.text() +
                 (last > first ? "-" + std::to_string(last) : ""));
  }
}

/// Whether the connection needed a rule that grants more than --net public does.
bool relied_on(const Rule& rule, const supervisor::NetworkEntry& entry) {
  if (rule.kind == RuleKind::kAllow || rule.kind == RuleKind::kDeny) return false;
  if (!rule.grants()) return entry.delegated && rule.matches(entry.destination);
  const auto address = policy::Address::parse(entry.address);
  return rule.matches(entry.destination) ||
         (address && rule.matches({*address, entry.destination.port}));
}

bool holds(const policy::Judge& profile, const Rule& rule) {
  return std::ranges::any_of(profile.policy().rules, [&](const Rule& held) {
    return held.kind == rule.kind && held.covers(rule);
  });
}

}  // namespace

RuleTexts missing_rules(std::span<const supervisor::NetworkEntry> entries,
                        const policy::Judge& learning, const policy::Judge& profile,
                        const std::vector<Rule>& requests) {
  RuleTexts missing;
  std::map<policy::Host, std::set<std::uint16_t>> ports;
  for (const supervisor::NetworkEntry& entry : entries) {
    const Destination& destination = entry.destination;
    const policy::Decision decision = learning.decide(destination);
    if (verdict_of(entry.reason) != policy::Verdict::kAllowed || !decision.allowed()) continue;

    for (const Rule& rule : learning.policy().rules) {
      if (relied_on(rule, entry) && !holds(profile, rule)) missing[rule.kind].insert(rule.text());
    }
    const bool is_public = decision.rule == nullptr || decision.rule->kind == RuleKind::kAllow;
    const auto went_there = [&](const Rule& request) { return request.matches(destination); };
    if (is_public && std::ranges::any_of(requests, went_there)) {
      std::set<std::string> rules = missing_path_rules(destination, requests, learning, profile);
      if (!rules.empty()) missing[RuleKind::kAllow].merge(rules);
      continue;
    }
    // The profile's own path rule stays the limit: a report holds no paths to widen it by.
    if (is_public && !profile.decide(destination).allowed()) {
      ports[destination.host].insert(destination.port);
    }
  }
  for (const auto& [host, used] : ports) add_ports(host, used, missing[RuleKind::kAllow]);
  return missing;
}

}  // namespace cordon::learn
