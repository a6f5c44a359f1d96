#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cordon/policy/rule.hpp"
#include "cordon/supervisor/report.hpp"
#include "masker.hpp"
#include "result.hpp"

// How a step's report travels from its process to the job's.
namespace cordon::job {

/// The problems that are cordon's own, and not the command's.
inline constexpr char kSandboxError[] = "sandbox error";
inline constexpr char kSupervisorDied[] = "its supervisor died";
inline constexpr char kOutputLost[] = "output lost";
// Two of the command's.
inline constexpr char kTimedOut[] = "timed out";
inline constexpr char kOutOfMemory[] = "out of memory";

bool is_own_failure(const StepResult& step);
/// The result of a step whose sandbox couldn't be started.
StepResult sandbox_error();
/// Fails a step, unless it was cancelled, because its output is incomplete.
void lose_output(StepResult& step);

/// Why --fail-on-denied would fail this run, or "". `expected` are the refusals that don't count.
std::string violation_in(const supervisor::Report& report,
                         const std::vector<policy::Rule>& expected);

struct Packing {
  std::size_t share;  ///< How many destinations of each verdict are kept, and planted paths.
  const std::vector<policy::Rule>& expected_denials;
  const std::vector<policy::Rule>* known_rules = nullptr;  ///< Set to learn those that it lacks.
};

/// `network` is the policy that the run had.
std::string pack_report(supervisor::Report report, const policy::NetworkPolicy& network,
                        const Packing& packing);

/// `exit_code` is the process's own, for when it was killed before it could pack a report.
/// Masking waits until here, since the step may have added to the secrets.
StepResult unpack_report(std::string_view packed, int exit_code, const Masker& masker);

}  // namespace cordon::job
