#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cordon/config/surroundings.hpp"
#include "cordon/policy/policy.hpp"

namespace cordon::config {

/// What a CI system itself needs in a step's sandbox, such as the step's script. cordon's drivers
/// fill it in, never a user's file, so ceilings don't judge it. It opens no way out of the job.
struct CiLayer {
  std::vector<policy::PathGrant> read_only;
  std::vector<policy::PathGrant> read_write;
  std::vector<policy::PathGrant> hidden;
  std::vector<std::string> pass;
  std::map<std::string, std::string> set;
  /// Variables that stay out, even if the policy sets them or a pattern passes them.
  std::set<std::string> withheld;
  std::vector<std::string> notes;
  std::vector<policy::Publication> served;    ///< The step's own ports, if it is a service.
  std::vector<policy::ServiceLink> services;  ///< Those that it may reach.
  bool publishes = true;                      ///< False drops the policy's published ports.
};

/// The origin of the rules that lead to `CiLayer::services`.
inline constexpr char kServiceOrigin[] = "the step's services";

/// The last step of resolve().
void apply_ci_layer(policy::Policy& policy, const CiLayer& ci, const Surroundings& surroundings);

}  // namespace cordon::config
