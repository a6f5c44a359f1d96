#pragma once

#include "cordon/view/view.hpp"
#include "survey.hpp"

namespace cordon::view {

/// Shares the device at `found`, or those in that directory, with the parts of /sys that describe
/// them. Throws SetupError if it is no device, or if the command couldn't open it.
void share_device(const sys::Trace& found, const std::string& origin, Survey& survey, View& view);

/// The same for each GPU, with what its driver's libraries look for besides.
void share_gpus(const ViewRequest& request, Survey& survey, View& view);

}  // namespace cordon::view
