#pragma once

#include <string>

#include "cordon/config/resolve.hpp"

namespace cordon::config {

/// Holds a variable of one further command to its sandbox's ceilings, as -e is held at a launch.
/// `is_passed`: the value is from the caller's own environment. Throws policy::Invalid.
void check_added_variable(const ResolvedPolicy& sandbox, const std::string& name,
                          const std::string& value, bool is_passed);

}  // namespace cordon::config
