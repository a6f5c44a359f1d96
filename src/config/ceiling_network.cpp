// The ceiling rules for the network.

#include <map>

#include "ceiling_rules.hpp"

namespace cordon::config {
namespace {

using policy::NetworkMode;
using policy::Rule;
using policy::RuleKind;

/// RuleKind lists these first, from the narrowest to the widest.
bool is_allow(RuleKind kind) { return kind <= RuleKind::kAllowPrivate; }

/// A ceiling's rules, indexed by host: comparing every pair of two long lists would take seconds.
class GrantedRules {
 public:
  explicit GrantedRules(const Layer& grants) : widest_(grants.network_mode()) {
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

}  // namespace

void bound_mode(CeilingCheck& check) {
  const NetworkMode widest = check.grants.network_mode();
  using enum NetworkMode;
  check.bound_choice(check.request.mode, widest, {kNone, kAllowlist, kPublic, kHost});
  if (check.request.network_mode() == NetworkMode::kHost &&
      std::ranges::count(check.grants.rules, RuleKind::kDeny, &Rule::kind) > 0) {
    check.refuse("host", check.request.mode->origin, "its denies can't be enforced there");
  }
  if (widest == NetworkMode::kNone) check.fill_in(&Layer::mode);
}

void bound_publish(CeilingCheck& check) {
  check.bound_each(check.request.publish, check.grants.publish, [](auto& granted, auto& asked) {
    return granted.address == asked.address && granted.host_port == asked.host_port;
  });
}

void bound_peers(CeilingCheck& check) {
  check.bound_filter(check.request.publish_from, check.grants.publish_from,
                     [](auto& granted, auto& asked) { return granted.contains(asked); });
}

void bound_rules(CeilingCheck& check) {
  std::optional<GrantedRules> granted;
  for (const Rule& rule : check.request.rules) {
    if (key_of(rule.kind) != check.key || !rule.secret.empty()) continue;
    if (!granted) granted.emplace(check.grants);
    if (granted->admit(rule)) continue;
    check.refuse(rule.text(), rule.origin, granted->deny(rule) ? "it denies that" : "");
  }
}

void add_ceilings_denies(CeilingCheck& check) {
  std::ranges::copy_if(check.grants.rules, std::back_inserter(check.request.rules),
                       [](const Rule& rule) { return rule.kind == RuleKind::kDeny; });
}

/// An answer is held to the ceiling like any rule, so only a ceiling that says no forbids asking.
void bound_ask(CeilingCheck& check) {
  if (check.grants.ask) only_if_granted<&Layer::ask>(check);
}

void bound_ask_timeout(CeilingCheck& check) {
  const auto& most = check.grants.ask_timeout;
  if (!most) return;
  check.bound(
      check.request.ask_timeout, [&](auto time) { return time <= most->value; },
      policy::duration_text, "at most " + policy::duration_text(most->value));
  if (most->value < policy::NetworkPolicy::kDefaultAskTimeout) check.fill_in(&Layer::ask_timeout);
}

const Ceiling* ceiling_against_rule(const Rule& rule, const std::vector<Ceiling>& ceilings) {
  for (const Ceiling& ceiling : ceilings) {
    if (!GrantedRules(ceiling.grants).admit(rule)) return &ceiling;
  }
  return nullptr;
}

const Ceiling* ceiling_against_hint(const policy::Destination& destination, policy::Reason reason,
                                    const std::vector<Ceiling>& ceilings) {
  const std::optional<Rule> rule = policy::allowing_rule(destination, reason);
  return rule ? ceiling_against_rule(*rule, ceilings) : nullptr;
}

}  // namespace cordon::config
