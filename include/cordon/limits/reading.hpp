#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace cordon::limits {

/// What a running sandbox uses.
struct Reading {
  /// Anonymous and shared memory, swap and the tmpfs. Pages that processes share count for each.
  std::uint64_t memory = 0;
  std::chrono::microseconds cpu_time{};  ///< Of its processes, and of those that have ended.
  std::size_t processes = 0;             ///< Without init.
};

/// From the sandbox's own procfs and tmpfs, so it needs no cgroup.
Reading take_reading(int proc, int scratch);

}  // namespace cordon::limits
