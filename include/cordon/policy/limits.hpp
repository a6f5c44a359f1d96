#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cordon::policy {

/// The most that the ceilings let a run ask for, which a hint must not go past.
struct Cap {
  /// Ends a line about a limit of `value` that was hit: with `remedy`, if more can be had.
  std::string hint(double value, const std::string& remedy) const {
    return "; " + (most > 0 && value >= most ? ceiling + " grants no more" : remedy);
  }

  double most = 0;  ///< 0 if there is no bound.
  std::string ceiling;
};

/// An unset limit takes its default; 0 lifts it.
struct Limits {
  std::optional<std::uint64_t> memory;  ///< Bytes, swap included.
  std::optional<double> cpus;
  std::optional<std::uint64_t> pids;
  std::optional<std::chrono::milliseconds> timeout;

  /// Which of the set limits may fall to an rlimit or the watchdog instead of stopping the launch.
  struct BestEffort {
    bool memory = false;
    bool cpus = false;
    bool pids = false;
  } best_effort;

  Cap memory_cap;
  Cap pids_cap;
  Cap timeout_cap;  ///< In milliseconds.
};

// Docker's spellings, with "none" for 0. Each throws Invalid.
std::uint64_t parse_size(std::string_view text);
double parse_cpus(std::string_view text);
std::uint64_t parse_pids(std::string_view text);
std::chrono::milliseconds parse_duration(std::string_view text);

// Spellings that parse to the same value: "2g", "1.5", "10m".
std::string size_text(std::uint64_t bytes);
std::string cpus_text(double cpus);
std::string duration_text(std::chrono::milliseconds duration);

}  // namespace cordon::policy
