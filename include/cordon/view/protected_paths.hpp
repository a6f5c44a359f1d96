#pragma once

#include <set>
#include <string>
#include <vector>

#include "cordon/policy/defaults.hpp"

namespace cordon::view {

inline constexpr const char* kGlobalGitConfigs[] = {
    "/etc/gitconfig", "~/.gitconfig", "~/.config/git/config", "$XDG_CONFIG_HOME/git/config",
    "$GIT_CONFIG_GLOBAL"};

/// Where to look for files that the host runs later.
struct ProtectedScope {
  std::string home;
  std::vector<std::string> git_configs;      ///< The system's and the user's.
  std::vector<std::string> trees;            ///< Writable directories.
  std::vector<std::string> git_directories;  ///< Writable ones outside them.
  std::vector<std::string> named_by_rw;
  std::vector<std::string> remote_mounts;  ///< Not to be entered.
};

struct ProtectedPaths {
  std::set<std::string> paths;  ///< As git and the other tools would spell them.
  std::set<std::string> git_directories;
  std::set<std::string> records;   ///< The git directories of worktrees and submodules.
  std::set<std::string> includes;  ///< What those repositories' own configs include.
  std::vector<std::string> gaps;   ///< Where the search was cut short, as sentences.
};

/// Those that exist now.
ProtectedPaths find_protected_paths(const policy::Defaults& defaults, const ProtectedScope& scope);

}  // namespace cordon::view
