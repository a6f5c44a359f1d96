#pragma once

#include <optional>
#include <span>
#include <string>

#include "cordon/config/resolve.hpp"
#include "cordon/policy/judge.hpp"
#include "cordon/policy/policy.hpp"

namespace cordon::cli {

struct Explanation {
  policy::Destination destination;
  std::optional<policy::Address> address;  ///< What it was judged at, if that is known.
  policy::Decision decision;
  bool delegated = false;
  const config::Ceiling* ceiling = nullptr;  ///< One that refuses the flag which would allow it.
};

std::string verdicts_text(std::span<const Explanation> explanations);
std::string verdicts_json(std::span<const Explanation> explanations);
std::string policy_text(const policy::Policy& policy);
std::string policy_json(const policy::Policy& policy);

}  // namespace cordon::cli
