#pragma once

#include <string>
#include <vector>

#include "cordon/policy/defaults.hpp"
#include "cordon/policy/environment.hpp"

namespace cordon::config {

/// What names and paths in a policy are read against.
struct Surroundings {
  /// Those of this process. Throws policy::Invalid.
  static Surroundings current();

  std::string directory;  ///< Where cordon was started, with links resolved.
  std::string home;       ///< What "~" stands for; empty if the caller has none.
  policy::Environment environment;
  std::vector<std::string>
      profile_directories;     ///< Searched in order, before the shipped profiles.
  std::string system_ceiling;  ///< Applies if it exists.
  policy::Defaults defaults;
};

}  // namespace cordon::config
