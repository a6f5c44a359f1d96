#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "cordon/limits/limiter.hpp"
#include "cordon/sys/fd.hpp"
#include "process_scan.hpp"

namespace cordon::limits {

/// A thread that samples a sandbox without a cgroup. It kills the sandbox when that is over its
/// memory or processes, and pauses it while it is ahead of its CPU time.
class Watchdog {
 public:
  /// 0: not watched.
  struct Thresholds {
    std::uint64_t memory = 0;
    double cpus = 0;
    std::uint64_t pids = 0;
    /// Otherwise an rlimit refuses the forks, and the watchdog only notices.
    bool enforce_pids = false;
  };

  struct Findings {
    std::uint64_t fatal_memory = 0;  ///< The reading for which the sandbox was killed.
    bool reached_pids = false;
    bool killed_for_pids = false;
    bool filled_scratch = false;
  };

  Watchdog(const Thresholds& thresholds, sys::Fd proc, sys::Fd scratch);
  ~Watchdog() { stop(); }

  /// Doesn't wait. For any thread.
  void ask_to_stop();
  Findings stop();
  // These three are for any thread.
  HitCounts hits() const {
    return {.kills_for_memory = kills_for_memory_,
            .kills_for_pids = kills_for_pids_,
            .samples_at_pids = samples_at_pids_};
  }
  /// An upper bound.
  std::uint64_t memory_in_use() const;
  /// 0 if memory isn't watched.
  std::uint64_t files_in_memory() const;

 private:
  using Clock = std::chrono::steady_clock;
  using Microseconds = std::chrono::microseconds;

  void sample_until_stopped();
  /// False once the watchdog is to stop.
  bool sleep_for(Microseconds duration);
  /// Returns how long the next sample can wait.
  Microseconds check_memory(const std::vector<ScannedProcess>& processes);
  void check_pids();
  void check_cpus(const std::vector<ScannedProcess>& processes);
  void pause_sandbox(Microseconds duration);
  void signal(const std::string& pid, int number) const;

  Thresholds thresholds_;
  sys::Fd proc_;
  sys::Fd scratch_;
  Findings findings_;
  std::atomic<std::uint64_t> kills_for_memory_ = 0;
  std::atomic<std::uint64_t> kills_for_pids_ = 0;
  std::atomic<std::uint64_t> samples_at_pids_ = 0;

  Clock::time_point cpu_checked_ = Clock::now();
  Microseconds cpu_used_{};
  /// How long the sandbox would have to stand still to be within its CPUs.
  Microseconds cpu_debt_{};

  std::mutex mutex_;
  std::condition_variable woken_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace cordon::limits
