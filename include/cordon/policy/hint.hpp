#pragma once

#include <optional>

#include "cordon/policy/reason.hpp"
#include "cordon/policy/rule.hpp"

namespace cordon::policy {

/// The rule that allowing_flag suggests, if it suggests a complete one.
std::optional<Rule> allowing_rule(const Destination& destination, Reason reason);

}  // namespace cordon::policy
