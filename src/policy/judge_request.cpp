// The verdict on one HTTP request: whether it passes, and with which secrets.

#include <algorithm>

#include "cordon/policy/judge.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::policy {
namespace {

using Rules = std::vector<const Rule*>;

bool names_evading_method(const Request& request) {
  return evades_inspection(request.method) ||
         std::ranges::any_of(request.overrides, evades_inspection);
}

Rules covering(Rules rules, const Request& request) {
  std::erase_if(rules,
                [&](const Rule* rule) { return check_request(*rule, request) != Reason::kListed; });
  return rules;
}

/// The refusal by the rule that came nearest to covering the request.
RequestDecision refusal(const Rules& rules, const Request& request) {
  RequestDecision nearest{.reason = check_request(*rules.front(), request), .rule = rules.front()};
  for (const Rule* rule : rules) {
    const Reason reason = check_request(*rule, request);
    if (reason == Reason::kMethodNotListed || reason == Reason::kBranchNotListed) {
      return {.reason = reason, .rule = rule};
    }
    if (reason == Reason::kPathNotListed && nearest.reason != reason) nearest = {reason, rule};
  }
  return nearest;
}

/// Holds a push to the branches of `rules`, unless one of them covers it whatever its refs.
void limit_push(const Rules& rules, RequestDecision& decision) {
  std::vector<std::string> patterns;
  for (const Rule* rule : rules) {
    if (rule->scheme != Scheme::kGit) return;
    patterns.push_back(rule->branches);
  }
  if (patterns.empty()) return;
  decision.branches.push_back(std::move(patterns));
  decision.rule = rules.front();
}

}  // namespace

RequestDecision Judge::decide_request(const Destination& destination,
                                      const Request& request) const {
  const Decision connection = decide(destination);
  RequestDecision decision{.reason = connection.reason, .rule = connection.rule};
  if (!connection.allowed()) return decision;
  if (connection.inspected && names_evading_method(request)) return {Reason::kMethodNotListed};

  if (!connection.narrow.empty()) {
    const Rules rules = covering(connection.narrow, request);
    if (rules.empty()) return refusal(connection.narrow, request);
    decision.rule = rules.front();
    if (is_push(request)) limit_push(rules, decision);
  }
  const Rules bound = secret_rules(destination);
  for (const Secret& secret : policy().secrets) {
    Rules own = bound;
    std::erase_if(own, [&](const Rule* rule) { return rule->secret != secret.name; });
    if (secret.exclusive && !own.empty()) decision.exclusive.push_back(&secret);
    own = covering(std::move(own), request);
    if (own.empty()) continue;
    decision.secrets.push_back(&secret);
    // A wider rule lets more requests out, but doesn't widen what the secret may be used for.
    if (is_push(request)) limit_push(own, decision);
  }
  return decision;
}

}  // namespace cordon::policy
