#pragma once

#include <unistd.h>

#include <cstdint>

namespace cordon::policy {

inline constexpr std::uint64_t kDefaultPids = 4096;

/// Half of RAM, in bytes, rounded down to a whole MiB.
inline std::uint64_t default_memory() {
  const auto ram = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
  return (ram / 2) >> 20 << 20;
}

}  // namespace cordon::policy
