#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cordon/policy/policy.hpp"

namespace cordon::config {

/// The whole policy as a profile, with the upstream's credentials and the values of variables that
/// look like secrets redacted.
nlohmann::ordered_json profile_json(const policy::Policy& policy);

}  // namespace cordon::config
