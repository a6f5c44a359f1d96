#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cordon/learn/rules.hpp"

namespace cordon::job {

struct Refusal {
  std::string destination;
  std::string reason;  ///< As reports spell it: "not-listed".
  std::uint64_t count = 0;
};

enum class Status {
  kPassed,
  kFailed,
  kTolerated,  ///< Failed, under `continueOnError`.
  kCancelled,
  kSkipped,
};

/// How one step went. Every text in it is already masked.
struct StepResult {
  std::string name;
  Status status = Status::kSkipped;
  std::optional<int> exit_code;
  std::string problem;  ///< Why it didn't pass: "exit code 2", "timed out".
  std::chrono::milliseconds duration{};
  std::vector<Refusal> refusals;
  std::size_t refusals_omitted = 0;  ///< Refused destinations past the step's share of the report.
  std::string violation;             ///< Why --fail-on-denied would fail it, if it would.
  std::vector<std::string> planted;
  std::vector<std::string> gaps;
  std::vector<std::string> lost;
  std::string output;  ///< Its last part.
  std::string report;  ///< The JSON of `cordon run --report`; empty if it never ran.
  std::optional<std::vector<std::uint16_t>> ports;       ///< Set if the step is a service.
  std::optional<std::chrono::milliseconds> ready_after;  ///< Set if that service became ready.
  std::vector<std::string> services;                     ///< Those that the step may reach.
  learn::RuleTexts learnt;                               ///< For --learn, and so not masked.
  bool learnt_in_part = false;
};

struct JobResult {
  std::string name;
  Status status = Status::kPassed;
  int exit_code = 0;
  std::optional<std::string> error;  ///< cordon's own failure, such as an invalid job file.
  std::vector<std::string> lost;     ///< What didn't reach the log.
  std::chrono::milliseconds duration{};
  std::vector<StepResult> steps;
};

/// The table that ends the log, line by line.
std::vector<std::string> to_table(const JobResult& job);
std::string to_json(const JobResult& job);
std::string to_junit(const JobResult& job);
std::string to_markdown(const JobResult& job);

}  // namespace cordon::job
