#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/config/layer.hpp"
#include "cordon/policy/environment.hpp"

// What a driver for GitLab Runner's custom executor decides. Everything here throws
// policy::Invalid.
namespace cordon::job {

/// What the server says of a job. A job can override every CI_* variable, but not this.
struct GitLabJob {
  /// From the content of $JOB_RESPONSE_FILE.
  static GitLabJob parse(std::string_view response);

  std::string id;
  std::string project_id;
  policy::Destination server;  ///< Where the repository is.
};

/// Whether a stage of `run` moves sources, caches or artifacts, or makes a release, rather than
/// running the job's script.
bool is_transfer_stage(std::string_view stage);

/// `runner`'s policy, plus rules for the server and for `others`.
config::Layer for_transfer(config::Layer runner, const GitLabJob& job,
                           const std::vector<policy::Rule>& others);

/// `runner`'s policy changed by the job's CORDON_* variables, if it sets any. The result may
/// be wider, so resolve it with `runner` as a ceiling.
std::optional<config::Layer> with_job_variables(const config::Layer& runner,
                                                const policy::Environment& environment);

/// One line for each of the job's settings that the driver ignores.
std::vector<std::string> ignored_settings(const policy::Environment& environment);

}  // namespace cordon::job
