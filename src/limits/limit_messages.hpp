#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cgroup_site.hpp"
#include "cordon/limits/limiter.hpp"
#include "cordon/sys/error.hpp"
#include "watchdog.hpp"

// What the user is told about limits.
namespace cordon::limits {

enum class Resource { kMemory, kCpus, kPids };

/// Stops a launch whose limit the kernel can't enforce.
sys::SetupError unenforceable(Resource resource, double value, const Obstacle& obstacle);

struct Fallback {
  Resource resource;
  AppliedLimit limit;
  std::string cause;
};

/// One line for the limits, at least one, that something other than a cgroup holds.
std::string fallback_line(const std::vector<Fallback>& fallbacks);

struct LimitsHit {
  std::uint64_t oom_kills = 0;
  /// Otherwise it was the machine, or a cgroup further up, that ran out.
  bool at_own_limit = false;
  std::uint64_t refused_forks = 0;
  Watchdog::Findings watchdog;
  std::uint64_t lasting_files = 0;  ///< In /tmp and HOME of a sandbox that goes on.
};

std::vector<std::string> limits_hit_lines(const AppliedLimits& limits, const LimitsHit& hit);

}  // namespace cordon::limits
