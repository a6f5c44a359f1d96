#pragma once

#include <vector>

#include "cordon/cli/command.hpp"
#include "cordon/config/resolve.hpp"

namespace cordon::cli {

/// Every flag that shapes a sandbox, with --profile, --srt-settings and --ceiling.
std::vector<Flag> policy_flags();

/// What those flags say. A command may add layers of its own before it resolves them.
struct PolicySources {
  /// Throws policy::Invalid.
  static PolicySources from(const Arguments& arguments);

  /// Throws policy::Invalid.
  policy::Policy resolve() const { return config::resolve(layers, ceilings, surroundings); }

  config::Surroundings surroundings;
  /// The profiles in order, the srt settings, and always last the layer of the flags themselves.
  config::Layers layers;
  std::vector<config::Ceiling> ceilings;
};

}  // namespace cordon::cli
