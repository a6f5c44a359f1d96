#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cancellation.hpp"
#include "cordon/job/run.hpp"
#include "job.hpp"
#include "log.hpp"
#include "reports.hpp"
#include "scratch.hpp"
#include "secrets.hpp"
#include "services.hpp"

namespace cordon::job {

inline constexpr int kExitDenied = 1;

/// Runs a job's steps in order, each in a sandbox of its own.
class Runner {
 public:
  /// Checks every step, selected or not. From then on the surroundings know every tree that a step
  /// may write. Throws policy::Invalid or SetupError.
  Runner(const Job& job, const Settings& settings, Log& log, Cancellation& cancellation);

  /// Throws policy::Invalid.
  JobResult run(Reports& reports);

 private:
  config::ResolvedPolicy resolve(const Step& step, const config::CiLayer& ci) const;
  supervisor::RunRequest request_for(const Step& step, const std::vector<std::string>& command,
                                     config::CiLayer ci) const;
  std::unique_ptr<StepProcess> start(const Step& step, const std::vector<std::string>& command,
                                     config::CiLayer ci, StepOutput& output);
  bool should_run(const Step& step);
  void run_step(const Step& step);
  StepResult run_to_its_end(const Step& step);
  void record(const Step& step, StepResult outcome);
  void apply_outcome(const Step& step, StepResult& outcome);
  void note_cancellation();

  const Job& job_;
  const Settings& settings_;
  Log& log_;
  Cancellation& cancellation_;
  Secrets secrets_;
  Masker masker_;
  std::map<std::string, policy::Policy> checked_;  ///< By step, as it was before any step ran.
  Scratch scratch_;
  std::map<std::string, std::string> caches_;
  std::vector<std::string> report_paths_;
  JobResult result_;
  StepProcesses processes_{log_, cancellation_};
  Services services_;  ///< Last, so that its sandboxes are gone before the caches are removed.
};

}  // namespace cordon::job
