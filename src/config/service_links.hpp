#pragma once

#include "cordon/config/ci_layer.hpp"

namespace cordon::config {

/// Carries out what `ci` says of a job's services. Throws policy::Invalid.
void link_services(policy::Policy& policy, const CiLayer& ci);

}  // namespace cordon::config
