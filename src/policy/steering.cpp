#include <algorithm>
#include <set>

#include "cordon/policy/judge.hpp"
#include "guard.hpp"

namespace cordon::policy {
namespace {

using Screen = std::vector<Steering>;

void add_everywhere(Screen& screen, PortRange ports, bool to_gateway) {
  screen.push_back({Prefix::parse("0.0.0.0/0").value(), ports, to_gateway});
  screen.push_back({Prefix::parse("::/0").value(), ports, to_gateway});
}

void append(Screen& screen, const Screen& more) {
  screen.insert(screen.end(), more.begin(), more.end());
}

bool touches(const Screen& screen, const Prefix& block) {
  return std::ranges::any_of(screen, [&](const Steering& s) { return s.prefix.overlaps(block); });
}

std::vector<PortRange> merged(const std::set<PortRange>& ranges) {
  std::vector<PortRange> result;
  for (const PortRange range : ranges) {
    if (result.empty() || range.first > result.back().last + 1) result.push_back(range);
    result.back().last = std::max(result.back().last, range.last);
  }
  return result;
}

/// The rules, sorted by what they ask of the kernel.
struct Wishes {
  explicit Wishes(const NetworkPolicy& policy) {
    for (const Rule& rule : policy.rules) {
      if (rule.is_loopback() || rule.kind == RuleKind::kUpstreamResolves) continue;
      for (const PortRange ports : rule.ports) add(rule, ports);
    }
    if (policy.mode == NetworkMode::kPublic || policy.ask) {
      name_ports = {PortRange{}};
      if_public.clear();
      add_everywhere(if_public, {}, true);
    }
  }

  void add(const Rule& rule, PortRange ports) {
    if (const auto* block = std::get_if<Prefix>(&rule.host)) {
      Screen& screen = rule.kind == RuleKind::kDeny    ? denied_blocks
                       : rule.kind == RuleKind::kAllow ? if_public
                                                       : even_private;
      screen.push_back({*block, ports, rule.grants()});
    } else if (rule.grants()) {
      name_ports.insert(ports);
    } else if (std::holds_alternative<AnyHost>(rule.host)) {
      add_everywhere(denied_ports, ports, false);
    }
  }

  std::set<PortRange> name_ports;
  Screen denied_ports;
  Screen denied_blocks;
  Screen even_private;
  Screen if_public;
};

void add_denied_blocks(Screen& screen, const Wishes& wishes) {
  append(screen, wishes.denied_blocks);
  const Prefix nat64 = nat64_image(Prefix::parse("0.0.0.0/0").value());
  if (!touches(wishes.even_private, nat64) && !touches(wishes.if_public, nat64)) return;
  for (const Steering& denied : wishes.denied_blocks) {
    if (!denied.prefix.base.is_v4()) continue;
    screen.push_back({nat64_image(denied.prefix), denied.ports, false});
  }
}

void add_private(Screen& screen, const Screen& wanted) {
  for (const ScopedBlock& block : scoped_blocks()) {
    if (block.scope > Scope::kPrivate && touches(wanted, block.prefix)) {
      screen.push_back({block.prefix, {}, false});
    }
  }
  append(screen, wanted);
}

// The guard's table is a first-match list already: this cuts it down to what the rules ask for.
void add_public(Screen& screen, const Screen& wanted) {
  for (const ScopedBlock& block : scoped_blocks()) {
    if (block.scope != Scope::kPublic) {
      if (touches(wanted, block.prefix)) screen.push_back({block.prefix, {}, false});
      continue;
    }
    for (const Steering& wish : wanted) {
      if (block.prefix.contains(wish.prefix)) {
        screen.push_back(wish);
      } else if (wish.prefix.contains(block.prefix)) {
        screen.push_back({block.prefix, wish.ports});
      }
    }
  }
}

}  // namespace

std::vector<Steering> Judge::steering() const {
  if (!policy().has_gateway()) return {};
  const Wishes wishes(policy());

  Screen screen = wishes.denied_ports;
  // A synthetic address stands for a name, so no address rule has a say in it.
  for (const PortRange ports : merged(wishes.name_ports)) {
    screen.push_back({policy().synthetic_range, ports});
  }
  screen.push_back({policy().synthetic_range, {}, false});
  add_denied_blocks(screen, wishes);
  if (!wishes.even_private.empty()) add_private(screen, wishes.even_private);
  if (!wishes.if_public.empty()) add_public(screen, wishes.if_public);

  // What nothing matches is refused anyway.
  while (!screen.empty() && !screen.back().to_gateway) screen.pop_back();
  return screen;
}

std::vector<Destination> Judge::loopback_forwards() const {
  if (!policy().has_gateway()) return {};
  std::set<Destination> forwards;
  for (const Rule& rule : policy().rules) {
    if (!rule.grants() || !rule.is_loopback()) continue;
    const PortRange ports = rule.ports.front();
    for (const Prefix& block : rule.blocks()) {
      for (int port = ports.first; port <= ports.last; ++port) {
        forwards.insert({block.base, static_cast<std::uint16_t>(port)});
      }
    }
  }
  std::erase_if(forwards, [&](const Destination& forward) { return !decide(forward).allowed(); });
  return {forwards.begin(), forwards.end()};
}

}  // namespace cordon::policy
