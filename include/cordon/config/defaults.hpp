#pragma once

#include "cordon/policy/defaults.hpp"

namespace cordon::config {

policy::Defaults shipped_defaults();

}  // namespace cordon::config
