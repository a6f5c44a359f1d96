#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cordon/config/policy_sources.hpp"
#include "cordon/hostfs/output_file.hpp"
#include "cordon/policy/judge.hpp"
#include "cordon/supervisor/run.hpp"

namespace cordon::learn {

/// Adds the connections of one run to a profile. Call its three steps in order. Each throws
/// policy::Invalid or SetupError.
class Learner {
 public:
  /// `other_flags` names the run's flags that the profile doesn't replace, each after a space.
  /// With `paths`, HTTPS is decrypted, and the rules name methods and paths.
  Learner(std::string path, std::string other_flags, bool paths)
      : path_(std::move(path)), other_flags_(std::move(other_flags)), paths_(paths) {}

  /// Opens the public network, but for what the profile denies.
  void before_resolving(config::PolicySources& sources);
  /// Opens the profile, and keeps the command from changing it.
  void before_running(supervisor::RunRequest& request);
  /// Saves the rules, and says what was left out.
  void after_running(const supervisor::Report& report) const;

 private:
  policy::NetworkPolicy network_of(const std::string& text) const;
  std::size_t add_rules(const supervisor::Report& report) const;

  std::string path_;
  std::string other_flags_;
  bool paths_;
  config::Surroundings here_;
  std::vector<config::Ceiling> ceilings_;
  std::optional<hostfs::OutputFile> file_;
  std::optional<policy::Judge> learning_;
};

}  // namespace cordon::learn
