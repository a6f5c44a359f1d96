#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/config/surroundings.hpp"
#include "cordon/job/log.hpp"
#include "cordon/job/scratch.hpp"
#include "cordon/policy/environment.hpp"
#include "cordon/policy/policy.hpp"

namespace cordon::job {

/// The variables that the runner added for this step: the workflow's `env` and GitHub's description
/// of the run, but not the runner's credentials. `runner` is what /proc/PID/environ holds.
std::vector<std::string> declared_variables(const policy::Environment& step,
                                            std::string_view runner);

/// Reads the format of $GITHUB_OUTPUT: "NAME=VALUE", or "NAME<<END", lines, "END".
std::map<std::string, std::string> parse_outputs(std::string_view text);

/// One `run:` step of GitHub Actions. The files through which a step commands the runner are
/// replaced by stand-ins, which the runner never reads.
class GitHubStep {
 public:
  struct Options {
    std::string script;
    bool declared_env = true;
    std::vector<std::string> outputs;  ///< Those that are handed to the runner.
  };

  /// Throws SetupError.
  GitHubStep(Options options, const config::Surroundings& surroundings, Log& log);

  /// The script's path inside the sandbox.
  std::string script() const;
  void complete(policy::Policy& policy) const;
  /// After the run: hands over the named outputs, and says what else was written in vain.
  void finish() const;

 private:
  std::optional<std::string> variable(std::string_view name) const;
  std::string written_to(const std::string& name) const;
  void find_declared();
  void hand_over_outputs() const;

  Options options_;
  const config::Surroundings& surroundings_;
  Log& log_;
  Scratch scratch_;
  std::string stand_ins_ = scratch_.add_directory();
  std::vector<std::string> passed_;
};

}  // namespace cordon::job
