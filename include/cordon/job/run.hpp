#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cordon/config/policy_sources.hpp"
#include "cordon/supervisor/run.hpp"

// The three ways to run CI work. Each returns the process's exit status.
namespace cordon::job {

/// What the caller, rather than the job, decides.
struct Settings {
  config::PolicySources sources;  ///< Its layers go on top of every step's.
  supervisor::Verbosity verbosity = supervisor::Verbosity::kNormal;
  bool fail_on_denied = false;
  bool annotations = false;  ///< Let ::error and its like through to GitHub's runner.
};

/// Called once a failure to load them can be logged and reported as the CI system expects.
using LoadSettings = std::function<Settings()>;

struct ReportPaths {
  std::optional<std::string> json;
  std::optional<std::string> junit;
  std::optional<std::string> summary;  ///< By default $GITHUB_STEP_SUMMARY.
  /// Throws SetupError for a path that must not be written, even after a failed set-up.
  std::function<void(const std::string& flag, const std::string& path)> check;
};

struct JobOptions {
  std::string path;
  std::vector<std::string> selected;  ///< The steps to run. Empty for all.
  bool learn = false;                 ///< Add the hosts that each step reaches to the file.
};

int run_job_file(const JobOptions& options, const LoadSettings& load, const ReportPaths& reports);

struct GitHubOptions {
  std::vector<std::string> interpreter;  ///< Empty for bash.
  std::string script;
  bool declared_env = true;          ///< Pass the variables that the workflow declares.
  std::vector<std::string> outputs;  ///< Those that are handed to the runner.
  bool artifacts = false;            ///< Hand over $GITHUB_ARTIFACTS too.
};

/// One `run:` step of GitHub Actions.
int run_github_step(const GitHubOptions& options, const LoadSettings& load,
                    const ReportPaths& reports);

struct GitLabOptions {
  std::vector<std::string> words;  ///< "config", "prepare", "run" SCRIPT STAGE, or "cleanup".
  std::optional<std::string> state;
  std::vector<std::string> transfer_allow;  ///< Lists of rules.
  bool names_workspace = false;             ///< -C, which every stage refuses.
};

/// One call from GitLab Runner's custom executor.
int run_gitlab_stage(const GitLabOptions& options, const LoadSettings& load);

}  // namespace cordon::job
