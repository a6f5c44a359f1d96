#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cordon/draft/change.hpp"
#include "cordon/limits/limiter.hpp"
#include "cordon/policy/reason.hpp"
#include "cordon/supervisor/changes.hpp"
#include "cordon/sys/exit_codes.hpp"

namespace cordon::supervisor {

using sys::kExitFailure;
using sys::kExitTimeout;

/// The error of a run that a signal, the lifeline or the time-out ended early.
inline constexpr const char* kLaunchUnfinished =
    "the run was ended before the command had started; if the launch hung, -v shows its last step";

enum class Outcome { kExited, kSignaled, kTimeout, kOom, kSetupFailed };

/// Every attempt on one destination that ended for one reason.
struct NetworkEntry {
  policy::Destination destination;  ///< Port 0: a name that was only looked up.
  policy::Reason reason = policy::Reason::kNotListed;
  std::string address;  ///< The first that was dialled or refused, if any.
  bool delegated = false;
  std::uint64_t count = 0;
  std::uint64_t bytes_out = 0;
  std::uint64_t bytes_in = 0;
  bool inspected = false;
  std::chrono::milliseconds latest{};  ///< The last attempt, from the start of the run.
};

struct Report {
  std::vector<std::string> command;
  Outcome outcome = Outcome::kSetupFailed;
  int exit_code = kExitFailure;
  std::optional<int> signal;
  /// cordon's own failure, or why the command couldn't be executed (exit code 126 or 127).
  std::optional<std::string> error;
  std::chrono::milliseconds duration{};
  std::vector<NetworkEntry> network;
  std::uint64_t network_omitted = 0;  ///< Attempts that didn't fit in `network`.
  std::vector<RuleChange> changes;
  std::vector<Question> questions;
  std::uint64_t questions_omitted = 0;
  std::map<std::string, std::uint64_t> secret_uses;  ///< Requests, by the secret's name.
  std::vector<std::string> learned_rules;  ///< They hold paths, so to_json leaves them out.
  limits::AppliedLimits limits;
  std::chrono::milliseconds timeout{};
  std::uint64_t peak_memory = 0;
  std::chrono::milliseconds cpu_time{};
  std::map<std::string, std::string> protections;
  std::vector<std::string> gaps;     ///< What this kernel leaves open.
  std::vector<std::string> planted;  ///< Protected paths that appeared during the run.
  std::vector<std::string> lost;     ///< Bytes or files that didn't arrive, as sentences.
  std::optional<draft::ChangeList> file_changes;  ///< Under --workspace review and discard.
};

/// The report as --report writes it.
std::string to_json(const Report& report);

}  // namespace cordon::supervisor
