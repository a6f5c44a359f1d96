#pragma once

#include "cordon/config/layer.hpp"

namespace cordon::config {

/// Refuses a setting that the network mode or another setting leaves without effect. A later layer
/// may switch off what an earlier one grants, so that `--net none` works with any profile; it may
/// not switch off a deny. Throws policy::Invalid.
void refuse_ineffective(const Layers& layers);

}  // namespace cordon::config
