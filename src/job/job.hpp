#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cordon/config/ci_layer.hpp"
#include "cordon/config/json_value.hpp"
#include "cordon/config/layer.hpp"
#include "cordon/config/surroundings.hpp"

namespace cordon::job {

/// What makes a step go on running while later ones do.
struct Service {
  std::vector<std::uint16_t> ports;
  std::vector<std::string> ready;  ///< A command that must pass once the ports are open, if any.
  std::chrono::milliseconds ready_timeout = std::chrono::seconds(60);
};

/// What --learn changes for a step.
struct StepLearning {
  config::Layer network;            ///< Applies after every other layer.
  std::vector<policy::Rule> known;  ///< The rules that the job file gives the step.
};

struct Step {
  std::string name;
  std::vector<std::string> command;
  config::Layers layers;  ///< The job's policy, then the step's.
  /// Variables that are masked, and that reach only the steps which list them.
  std::vector<std::string> secrets;
  /// What the step's own policy passes of the caller's variables.
  std::vector<std::string> own_variables;
  /// Destinations that it may try without failing --fail-on-denied.
  std::vector<policy::Rule> expected_denials;
  bool continue_on_error = false;
  bool always = false;
  bool selected = true;
  std::optional<Service> service;
  std::vector<std::string> services;  ///< The earlier steps that it may reach.
  std::optional<StepLearning> learning;
};

struct Job {
  /// Reads a job file. Throws policy::Invalid.
  static Job from(const config::JsonValue& document, const config::Surroundings& surroundings);

  /// Leaves only the named steps and their services selected, if any is named. Throws
  /// policy::Invalid.
  void select(const std::vector<std::string>& names);
  /// The step of that name, which must exist.
  const Step& step(const std::string& wanted) const;

  std::string name;
  std::vector<std::string> caches;  ///< Relative to HOME; none lies within another.
  std::vector<Step> steps;
  bool sections = true;  ///< Whether the log has the steps' names and ends with their table.
  config::CiLayer ci;
};

}  // namespace cordon::job
