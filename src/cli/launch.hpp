#pragma once

#include <functional>
#include <vector>

#include "command.hpp"
#include "cordon/supervisor/run.hpp"

namespace cordon::cli {

/// policy_flags(own), then --report, --events, --lifeline, --quiet and --verbose.
std::vector<Flag> launch_flags(std::vector<Flag> own);

/// As policy_sources(arguments). If that fails, `here` still knows the files that were read.
config::PolicySources policy_sources(const Arguments& arguments, const config::Surroundings& here);

/// Throws SetupError if `output`, the value of `flag`, is a file that the policy was read from or
/// that the arguments name for it. `files` may be null.
void refuse_policy_as_output(const Arguments& arguments, const hostfs::HostFiles* files,
                             const std::string& flag, const std::string& output);

/// What --quiet and --verbose say. Throws policy::Invalid.
supervisor::Verbosity verbosity_of(const Arguments& arguments);

/// Whether one of the three standard streams is a terminal.
bool has_terminal();

struct LaunchHooks {
  /// May add layers, before they are held to the ceilings.
  std::function<void(config::PolicySources&)> before_resolving;
  /// May open files and guard them.
  std::function<void(supervisor::RunRequest&)> before_running;
  /// May write files, before the report is written. Called after a failed set-up too.
  std::function<void(const supervisor::Report&)> after_running;
  bool needs_command = true;
};

/// Runs the operands under launch_flags(), and writes the report. What goes
/// wrong on the way, in a hook too, is said on stderr and returned as Outcome::kSetupFailed.
supervisor::Report launch(const Arguments& arguments, const LaunchHooks& hooks = {});

}  // namespace cordon::cli
