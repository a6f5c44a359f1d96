#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cordon/hostfs/host_files.hpp"
#include "cordon/policy/environment.hpp"

namespace cordon::git {

struct User {
  const policy::Environment& environment;
  std::string home;
  bool has_ssh_agent;  ///< Inside.
  /// Nothing is carried from a path that the user or a ceiling hides.
  std::function<bool(const std::string&)> hides;
};

/// The user's git settings without their secrets. Includes keep their conditions, so that the git
/// inside weighs them, for each repository and branch, as the one outside would.
struct UserSettings {
  std::string config;                        ///< For ~/.gitconfig.
  std::string overrides;                     ///< To follow that, in this run.
  std::map<std::string, std::string> files;  ///< What that refers to: path inside, to content.
  std::vector<std::string> directories;      ///< Of the host's, to be shown.
  std::vector<std::string> notes;
  std::set<std::string> unknown_keys;  ///< Left out, though a hook might read them.
  bool drops_signing = false;
};

/// `directory` is where `files` will lie.
UserSettings carry_user_settings(const User& user, hostfs::HostFiles& files,
                                 const std::string& directory);

}  // namespace cordon::git
