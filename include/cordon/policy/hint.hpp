#pragma once

#include <functional>
#include <optional>

#include "cordon/policy/reason.hpp"
#include "cordon/policy/rule.hpp"

namespace cordon::policy {

/// The rule that allowing_flag suggests, if it suggests a complete one.
std::optional<Rule> allowing_rule(const Destination& destination, Reason reason);

/// Names the ceiling that would refuse what allowing_flag suggests, or gives "".
using HintChecker = std::function<std::string(const Destination&, Reason)>;
/// Names the ceiling that would refuse the rule, or gives "".
using RuleChecker = std::function<std::string(const Rule&)>;

}  // namespace cordon::policy
