#pragma once

#include <string>
#include <vector>

#include "cordon/config/layer.hpp"
#include "cordon/config/surroundings.hpp"

// Everything here throws policy::Invalid.
namespace cordon::config {

/// An upper bound. To let B only narrow A, resolve A's layers and then B's under {name, merged(A)}.
struct Ceiling {
  std::string name;  ///< As in "--allow a.test is more than NAME grants": "the ceiling ci.json".
  Layer grants;
};

/// The system's ceiling, if it exists, then those of `files`.
std::vector<Ceiling> load_ceilings(const std::vector<std::string>& files,
                                   const Surroundings& surroundings);

/// Merges `layers`, refuses what has no effect or exceeds a ceiling, and takes over the ceilings'
/// own restrictions. Links are judged as they stand now, so call it again right before each run.
policy::Policy resolve(const Layers& layers, const std::vector<Ceiling>& ceilings,
                       const Surroundings& surroundings);

/// The directory that resolve would make the workspace, before any check.
std::string workspace_of(const Layers& layers, const Surroundings& surroundings);

}  // namespace cordon::config
