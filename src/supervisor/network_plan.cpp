#include "network_plan.hpp"

#include <algorithm>

#include "cordon/gateway/gateway.hpp"

namespace cordon::supervisor {

bool names_public_range(const policy::Rule& rule) {
  constexpr int kWholeNetwork = 8;
  const auto* block = std::get_if<policy::Prefix>(&rule.host);
  return rule.grants() && block != nullptr && block->length >= kWholeNetwork &&
         block->overlaps(gateway::public_range());
}

std::vector<policy::Steering> tproxy_lines(const policy::Judge& judge, bool has_public_range) {
  const policy::Prefix& synthetic = judge.policy().synthetic_range;
  std::vector<policy::Steering> lines = {
      {.prefix = {policy::LinkAddresses::within(synthetic).gateway, 32}, .to_gateway = false}};
  for (const policy::Steering& line : judge.steering()) {
    lines.push_back(line);
    if (has_public_range && line.to_gateway && line.prefix == synthetic) {
      lines.push_back({gateway::public_range(), line.ports});
    }
  }
  return lines;
}

std::vector<policy::Steering> listener_lines(const policy::Judge& judge) {
  if (!judge.policy().ask) return judge.steering();
  policy::NetworkPolicy listed = judge.policy();
  listed.ask = false;
  std::vector<policy::Steering> lines = policy::Judge(listed).steering();
  for (const std::uint16_t port : {22, 80, 443})
    lines.push_back({listed.synthetic_range, {port, port}});
  return lines;
}

std::vector<policy::PortRange> held_ports(const policy::NetworkPolicy& network) {
  constexpr std::size_t kMaxRanges = 256;
  if (network.ask) return {policy::PortRange{}};
  std::vector<policy::PortRange> ports;
  for (const policy::Rule& rule : network.rules) {
    if (rule.kind != policy::RuleKind::kAllowPrivate || rule.is_loopback()) continue;
    const policy::PortRange range = rule.ports.front();
    const bool is_named = rule.ports.size() == 1 && range != policy::PortRange{};
    if (is_named && ports.size() < kMaxRanges && std::ranges::count(ports, range) == 0) {
      ports.push_back(range);
    }
  }
  return ports;
}

}  // namespace cordon::supervisor
