#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "result.hpp"

// The words that the table and the three report formats share.
namespace cordon::job {

inline std::string_view word_for(Status status) {
  switch (status) {
    case Status::kPassed:
      return "passed";
    case Status::kFailed:
      return "failed";
    case Status::kTolerated:
      return "tolerated";
    case Status::kCancelled:
      return "cancelled";
    case Status::kSkipped:
      break;
  }
  return "skipped";
}

/// "failed (exit code 2)".
inline std::string verdict_on(const StepResult& step) {
  return std::string(word_for(step.status)) +
         (step.problem.empty() ? "" : " (" + step.problem + ")");
}

inline std::size_t refusal_count(const StepResult& step) {
  return step.refusals.size() + step.refusals_omitted;
}

/// "1.250".
inline std::string seconds(std::chrono::milliseconds duration) {
  return std::to_string(duration.count() / 1000) + '.' +
         std::to_string(1000 + duration.count() % 1000).substr(1);
}

/// "1.25s".
inline std::string short_seconds(std::chrono::milliseconds duration) {
  std::string time = seconds(duration);
  time.back() = 's';
  return time;
}

/// "service on port 5432, ready after 1.25s", or "" for another step.
inline std::string service_line(const StepResult& step) {
  if (!step.ports) return "";
  std::string ports;
  for (const std::uint16_t port : *step.ports) {
    ports += (!ports.empty()           ? ", "
              : step.ports->size() > 1 ? " on ports "
                                       : " on port ") +
             std::to_string(port);
  }
  return "service" + ports +
         (step.ready_after ? ", ready after " + short_seconds(*step.ready_after) : "");
}

/// "1.25s", or "-" for a step that never ran.
inline std::string time_of(const StepResult& step) {
  return step.status == Status::kSkipped ? "-" : short_seconds(step.duration);
}

}  // namespace cordon::job
