#pragma once

#include "cordon/policy/request.hpp"

namespace cordon::policy {

/// The rule that would lift a refusal, if one can. `ref` is the ref of a push that was refused.
std::optional<Rule> rule_for(const Destination& destination, const Request& request,
                             const RequestDecision& refusal, std::string_view ref);

}  // namespace cordon::policy
