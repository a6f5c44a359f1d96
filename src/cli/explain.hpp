#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cordon/policy/judge.hpp"
#include "cordon/policy/policy.hpp"

namespace cordon::cli {

struct Explanation {
  policy::Destination destination;
  std::optional<policy::Address> address;  ///< What it was judged at, if that is known.
  policy::Decision decision;
  bool delegated = false;
};

/// `target` is HOST:PORT, a HOST (port 443) or an http or https URL. Throws policy::Invalid.
Explanation explain_target(const policy::Judge& judge, std::string_view target,
                           const std::optional<policy::Address>& resolves_to);

std::string verdicts_text(std::span<const Explanation> explanations);
std::string verdicts_json(std::span<const Explanation> explanations);
std::string policy_text(const policy::Policy& policy);
std::string policy_json(const policy::Policy& policy);

}  // namespace cordon::cli
