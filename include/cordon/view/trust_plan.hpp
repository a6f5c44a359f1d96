#pragma once

#include <map>
#include <string>
#include <vector>

#include "cordon/policy/environment.hpp"

namespace cordon::view {

struct View;

/// How the programs inside come to trust the run's certificate authority. Its paths are the
/// sandbox's, and only init opens them, so no copy holds anything that the command couldn't read.
struct TrustPlan {
  /// A file of PEM certificates: those of `sources`, then the authority's.
  struct Bundle {
    std::string path;
    std::vector<std::string> sources;  ///< Files, or directories of them.
    std::vector<std::string> covers;   ///< The files that it is laid over.
  };

  explicit operator bool() const { return !directory.empty(); }

  std::string directory;  ///< The sandbox's own, which holds the copies.
  std::vector<Bundle> bundles;
  std::vector<std::string> java_homes;  ///< Patterns for glob(3).
  std::string browser_policy;           ///< Where to write Chromium's policy.
  /// The places below /etc where browsers look for it: links to `browser_policy`.
  std::vector<std::string> browser_links;
  /// Hidden files that show a secret's placeholder instead: path to content.
  std::map<std::string, std::string> stand_ins;
};

/// Points the command's variables, and the settings that were carried in, at the bundles.
/// Throws SetupError.
TrustPlan plan_trust(View& view, policy::Environment& environment);

}  // namespace cordon::view
