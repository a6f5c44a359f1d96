#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cordon/policy/limits.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::limits {

enum class Enforcer { kCgroup2, kRlimit, kWatchdog, kNone };

struct AppliedLimit {
  double value = 0;  ///< Bytes, CPUs or processes; 0 if lifted.
  Enforcer enforcer = Enforcer::kNone;
  policy::Cap cap;
};

struct AppliedLimits {
  AppliedLimit memory;
  AppliedLimit cpus;
  AppliedLimit pids;
};

/// What a run used, as far as the kernel or the watchdog saw.
struct Usage {
  std::uint64_t peak_memory = 0;
  std::chrono::microseconds cpu_time{};
  bool out_of_memory = false;
  /// Each names an OOM kill or a refused fork, with the flag that raises the limit.
  std::vector<std::string> notes;
};

/// How often each limit has been hit so far.
struct HitCounts {
  std::uint64_t oom_kills = 0;
  std::uint64_t refused_forks = 0;
  // By the watchdog.
  std::uint64_t kills_for_memory = 0;
  std::uint64_t kills_for_pids = 0;
  std::uint64_t samples_at_pids = 0;
};

/// The limits on memory, CPU and processes of one run. The supervisor calls these in order, and no
/// thread exists before `watch`.
class Limiter {
 public:
  /// Makes the cgroup unless only systemd can. `keeps_root_uid`: RLIMIT_NPROC won't bind the
  /// command. Throws SetupError if a limit that is required can't be enforced.
  Limiter(const policy::Limits& limits, bool keeps_root_uid);
  /// Removes the cgroup. Init has been reaped by then.
  ~Limiter();

  /// The cgroup directory that init is cloned into, or -1.
  int cgroup() const;
  /// The size for the sandbox's tmpfs, or 0 for the kernel's default.
  std::uint64_t scratch_size() const;

  /// Once init exists: starts what can run beside its set-up, such as a request to systemd.
  void adopt(pid_t init, bool has_gateway = false);
  /// Blocks until the limits are in force on init, which waits for that. Returns whether it has a
  /// cgroup of its own. Throws as the constructor does.
  bool settle();
  /// Says which limits the rlimit or the watchdog enforces, for lack of a cgroup.
  std::optional<std::string> fallback_notice() const;

  /// The command runs. Takes the sandbox's procfs and tmpfs, and starts the watchdog if one is due.
  /// Default limits that need systemd get their cgroup from here on, beside the command.
  void watch(sys::Fd proc, sys::Fd scratch);
  /// The sandbox has been killed. Lets the watchdog end, so that finish() need not wait for it.
  void stop_watching();
  /// Between watch() and finish().
  HitCounts hits() const;
  /// Names the limit, if one has been hit since `before`.
  std::optional<std::string> hit_since(const HitCounts& before) const;
  /// Init has been reaped. `leftovers` processes had outlived the command.
  Usage finish(std::uint64_t leftovers);
  /// Not between watch() and finish(), when it may be changing.
  AppliedLimits applied() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace cordon::limits
