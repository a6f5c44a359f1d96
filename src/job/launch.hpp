#pragma once

#include <functional>

#include "runner.hpp"

namespace cordon::job {

/// What differs between a job file and a GitHub step.
struct JobSource {
  CiSystem system = CiSystem::kNone;
  /// Returns the job, and may adjust the settings.
  std::function<Job(Settings&, Log&)> load;
  /// Called after the last step, before the reports are written.
  std::function<void(const JobResult&)> finish;
};

/// Runs a job, writes its reports and returns the exit status. Whatever goes wrong is said through
/// the log, since a message may quote a job file that is hostile to the runner.
int launch(const JobSource& source, const LoadSettings& load, const ReportPaths& report_paths);

}  // namespace cordon::job
