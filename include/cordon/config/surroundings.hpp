#pragma once

#include <string>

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
  /// Where the user's and the system's profiles/ lie; the system's also holds ceiling.json.
  std::string user_config;
  std::string system_config;
  policy::Defaults defaults;
};

}  // namespace cordon::config
