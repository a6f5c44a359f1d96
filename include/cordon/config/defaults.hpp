#pragma once

#include "cordon/policy/defaults.hpp"

namespace cordon::config {

/// profiles/defaults/, as the build compiled it in.
policy::Defaults shipped_defaults();

}  // namespace cordon::config
