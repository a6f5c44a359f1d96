#pragma once

#include <set>
#include <string>
#include <vector>

#include "part.hpp"

namespace cordon::draft {

/// Brings the host's changes into a loaded part's copy, wherever the command has made none. The
/// first time, that is everything. `mount_points` stay empty. Says so on stderr if `announces` and
/// there is much to copy. Returns lines for the user. Throws SetupError.
std::vector<std::string> refresh(Part& part, const std::set<std::string>& mount_points,
                                 bool announces);

}  // namespace cordon::draft
