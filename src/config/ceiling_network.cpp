#include <functional>
#include <map>

#include "cordon/config/ceiling.hpp"
#include "cordon/config/keys.hpp"
#include "cordon/config/redact.hpp"
#include "cordon/policy/hint.hpp"

namespace cordon::config {
namespace {

using policy::NetworkMode;
using policy::Rule;
using policy::RuleKind;

int reach_of(NetworkMode mode) {
  constexpr NetworkMode kWidening[] = {NetworkMode::kNone, NetworkMode::kAllowlist,
                                       NetworkMode::kPublic, NetworkMode::kHost};
  return static_cast<int>(std::ranges::find(kWidening, mode) - kWidening);
}

NetworkMode mode_of(const Layer& layer) {
  return layer.mode ? layer.mode->value : NetworkMode::kAllowlist;
}

/// RuleKind lists these first, from the narrowest to the widest.
bool is_allow(RuleKind kind) { return kind <= RuleKind::kAllowPrivate; }

/// A ceiling's rules, found by host, so that 10,000 are held to 10,000 without comparing all pairs.
class GrantedRules {
 public:
  explicit GrantedRules(const Layer& grants) : widest_(mode_of(grants)) {
    for (const Rule& rule : grants.rules) {
      by_host_[rule.host].push_back(&rule);
      if (std::holds_alternative<policy::Prefix>(rule.host)) continue;
      for (const policy::Prefix& block : rule.blocks()) by_host_[block].push_back(&rule);
    }
  }

  bool deny(const Rule& asked) const {
    return is_allow(asked.kind) &&
           cover(asked, [](RuleKind kind) { return kind == RuleKind::kDeny; });
  }

  bool admit(const Rule& asked) const {
    if (widest_ == NetworkMode::kNone || deny(asked)) return false;
    if (widest_ == NetworkMode::kHost) return true;
    if (widest_ == NetworkMode::kPublic && asked.kind == RuleKind::kAllow) return true;
    return cover(asked, [&](RuleKind kind) {
      return is_allow(asked.kind) ? is_allow(kind) && kind >= asked.kind : kind == asked.kind;
    });
  }

 private:
  /// Whether each port range of `asked` is covered by a rule of a kind that `counts`.
  template <typename Counts>
  bool cover(const Rule& asked, Counts counts) const {
    const std::vector<const Rule*> candidates = rules_over(asked.host);
    Rule part = asked;
    return std::ranges::all_of(asked.ports, [&](const policy::PortRange& range) {
      part.ports = {range};
      return std::ranges::any_of(
          candidates, [&](const Rule* rule) { return counts(rule->kind) && rule->covers(part); });
    });
  }

  std::vector<const Rule*> rules_over(const policy::HostPattern& host) const {
    std::vector<const Rule*> rules;
    const auto add = [&](const policy::HostPattern& pattern) {
      const auto found = by_host_.find(pattern);
      if (found != by_host_.end())
        rules.insert(rules.end(), found->second.begin(), found->second.end());
    };
    add(policy::AnyHost{});
    if (const auto* block = std::get_if<policy::Prefix>(&host)) {
      for (int length = 0; length <= block->length; ++length) {
        add(policy::Prefix::around(block->base, length));
      }
    } else if (!std::holds_alternative<policy::AnyHost>(host)) {
      const auto* exact = std::get_if<policy::HostName>(&host);
      const std::string& name = (exact ? *exact : std::get<policy::Subdomains>(host).of).text();
      add(host);
      for (auto dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
        if (const auto parent = policy::HostName::parse(name.substr(dot + 1))) {
          add(policy::Subdomains{*parent});
        }
      }
    }
    return rules;
  }

  NetworkMode widest_;
  std::map<policy::HostPattern, std::vector<const Rule*>> by_host_;
};

void bound_rules(Layer& request, const Ceiling& ceiling) {
  const GrantedRules granted(ceiling.grants);
  for (const Rule& rule : request.rules) {
    if (rule.kind == RuleKind::kDeny || granted.admit(rule)) continue;
    refuse(ceiling, key_of(rule.kind), rule.text(), rule.origin,
           granted.deny(rule) ? "it denies that" : "");
  }
  std::ranges::copy_if(ceiling.grants.rules, std::back_inserter(request.rules),
                       [](const Rule& rule) { return rule.kind == RuleKind::kDeny; });
}

/// For a setting that has no order: it must be the ceiling's, or else the `usual` one.
template <typename T, typename Text>
void bound_exactly(Layer& request, const Ceiling& ceiling, Single<T> Layer::* member,
                   std::string_view key_name, const T& usual, Text text) {
  const Single<T>& granted = ceiling.grants.*member;
  const T& only = granted ? granted->value : usual;
  bound_single(
      request.*member, ceiling, key_name, [&](const T& value) { return value == only; }, text,
      text(only));
  imply(request.*member, granted);
}

void bound_ways_in(Layer& request, const Ceiling& ceiling) {
  for (const auto& asked : request.publish) {
    const auto same_door = [&](const Setting<policy::Publication>& granted) {
      return granted.value.address == asked.value.address &&
             granted.value.host_port == asked.value.host_port;
    };
    if (std::ranges::none_of(ceiling.grants.publish, same_door)) {
      refuse(ceiling, "publish", asked.value.text(), asked.origin);
    }
  }
  if (request.publish.empty()) return;
  bound_restriction(
      request.publish_from, ceiling.grants.publish_from, ceiling, "publishFrom",
      [](const policy::Prefix& granted, const policy::Prefix& asked) {
        return granted.contains(asked);
      },
      std::mem_fn(&policy::Prefix::text));
  bound_exactly(request, ceiling, &Layer::advertise_host, "advertiseHost", std::string(),
                std::identity());
}

}  // namespace

void bound_network(Layer& request, const Ceiling& ceiling) {
  const Layer& grants = ceiling.grants;
  const policy::NetworkPolicy usual;
  const NetworkMode widest = mode_of(grants);
  bound_single(
      request.mode, ceiling, "mode",
      [&](NetworkMode mode) { return reach_of(mode) <= reach_of(widest); },
      [](NetworkMode mode) { return word_of(mode); }, word_of(widest));

  const NetworkMode asked = mode_of(request);
  if (asked == NetworkMode::kHost &&
      std::ranges::find(grants.rules, RuleKind::kDeny, &Rule::kind) != grants.rules.end()) {
    refuse(ceiling, "mode", "host", request.mode->origin, "its denies can't be enforced there");
  }
  if (asked == NetworkMode::kHost) return;
  bound_ways_in(request, ceiling);
  if (asked == NetworkMode::kNone) return;

  bound_rules(request, ceiling);
  bound_exactly(request, ceiling, &Layer::upstream, "upstream", usual.upstream, redact_url);
  bound_exactly(request, ceiling, &Layer::synthetic_range, "syntheticRange", usual.synthetic_range,
                std::mem_fn(&policy::Prefix::text));
  if (widest == NetworkMode::kNone) imply(request.mode, grants.mode);
}

const Ceiling* ceiling_against_hint(const policy::Destination& destination, policy::Reason reason,
                                    const std::vector<Ceiling>& ceilings) {
  const std::optional<Rule> rule = policy::allowing_rule(destination, reason);
  if (!rule) return nullptr;
  for (const Ceiling& ceiling : ceilings) {
    if (!GrantedRules(ceiling.grants).admit(*rule)) return &ceiling;
  }
  return nullptr;
}

policy::HintChecker hint_checker(std::vector<Ceiling> ceilings) {
  return [ceilings = std::move(ceilings)](const policy::Destination& to, policy::Reason reason) {
    const Ceiling* ceiling = ceiling_against_hint(to, reason, ceilings);
    return ceiling == nullptr ? "" : ceiling->name;
  };
}

}  // namespace cordon::config
