#pragma once

#include <string>
#include <vector>

namespace cordon::policy {

/// A tool manager's directory, recognised by a PATH entry at or beneath `root`.
struct Toolchain {
  std::string root;
  std::vector<std::string> show;  ///< What it needs, read-only.
};

/// The contents of profiles/defaults/. A path may start with "~" or "$VARIABLE".
struct Defaults {
  std::vector<std::string> system;        ///< Read-only in every sandbox.
  std::vector<std::string> shared_trees;  ///< Never a workspace, and never id-mapped for root.
  std::vector<Toolchain> toolchains;
  std::vector<std::string> prefix_markers;   ///< X is a whole installation if X/MARKER exists.
  std::vector<std::string> prefix_parts;     ///< What else comes with X/bin otherwise.
  std::vector<std::string> prefix_secrets;   ///< Hidden beneath a toolchain.
  std::vector<std::string> secrets;          ///< Hidden unless named themselves.
  std::vector<std::string> caches;           ///< Stay private when the home directory is read-only.
  std::vector<std::string> protected_paths;  ///< Read-only beneath a writable grant.
  std::vector<std::string> protected_in_home;
  std::vector<std::string> protected_in_git;  ///< Read-only beneath a git directory.
  std::vector<std::string> pass_variables;
  std::vector<std::string> proxy_variables;  ///< In lower case; matched in any.
};

}  // namespace cordon::policy
