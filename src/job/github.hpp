#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/policy/environment.hpp"

// The formats of GitHub Actions.
namespace cordon::job {

/// The variables that the runner added for this step: the workflow's `env` and GitHub's description
/// of the run, but not the runner's credentials. `runner` is what /proc/PID/environ holds.
/// Without that, it is only the description.
std::vector<std::string> declared_variables(const policy::Environment& step,
                                            std::optional<std::string_view> runner);

/// Reads the format of $GITHUB_OUTPUT: "NAME=VALUE", or "NAME<<END", lines, "END". Throws
/// policy::Invalid where the runner would fail the step.
std::map<std::string, std::string> parse_outputs(std::string_view text);

/// An entry of $GITHUB_OUTPUT. Its delimiter is random, so `value` can't start another entry.
std::string output_entry(const std::string& name, const std::string& value);

/// A line of $GITHUB_ARTIFACTS.
struct Artifact {
  bool is_image = false;
  std::string name;  ///< A path, or "REFERENCE@sha256:DIGEST".
};

std::vector<Artifact> parse_artifacts(std::string_view text);

}  // namespace cordon::job
