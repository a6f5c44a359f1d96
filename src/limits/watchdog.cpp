#include "watchdog.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <set>

#include "cordon/sys/file.hpp"
#include "cordon/sys/process.hpp"

namespace cordon::limits {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;

constexpr microseconds kShortestSleep = 10ms;
constexpr microseconds kLongestSleep = 100ms;
constexpr microseconds kSleepBetweenCounts = 20ms;
/// A generous guess at how fast a sandbox can fill memory: 8 GB/s.
constexpr std::uint64_t kBytesPerMicrosecond = 8000;
/// It sleeps this many times the CPU time that a sample took, which bounds its cost.
constexpr int kSleepPerWork = 10;
/// procfs counts CPU time in ticks of 10 ms.
constexpr microseconds kCpuTolerance = 40ms;
constexpr microseconds kCpuCredit = 200ms;
/// Init is paused too, and must still pass signals on in time.
constexpr microseconds kLongestPause = 1s;
constexpr int kLooksAtStoppingParent = 20;

microseconds thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + microseconds(time.tv_nsec / 1000);
}

bool is_running(int proc, const std::string& pid) {
  const std::string stat = sys::read_file(pid + "/stat", proc).value_or("");
  return stat.substr(stat.rfind(')') + 1).starts_with(" R");
}

}  // namespace

Watchdog::Watchdog(const Thresholds& thresholds, sys::Fd proc, sys::Fd scratch)
    : thresholds_(thresholds),
      proc_(std::move(proc)),
      scratch_(std::move(scratch)),
      thread_(sys::start_thread([this] { sample_until_stopped(); })) {}

void Watchdog::ask_to_stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  woken_.notify_one();
}

Watchdog::Findings Watchdog::stop() {
  if (!thread_.joinable()) return findings_;
  ask_to_stop();
  thread_.join();
  findings_.filled_scratch = thresholds_.memory > 0 && files_in_memory() >= thresholds_.memory;
  return findings_;
}

std::uint64_t Watchdog::memory_in_use() const {
  return limits::memory_in_use(proc_.get(), scratch_.get(), scan_processes(proc_.get()),
                               thresholds_.memory);
}

std::uint64_t Watchdog::files_in_memory() const {
  return thresholds_.memory > 0 ? scratch_in_use(scratch_.get()) : 0;
}

bool Watchdog::sleep_for(Microseconds duration) {
  std::unique_lock lock(mutex_);
  return !woken_.wait_for(lock, duration, [this] { return stopping_; });
}

void Watchdog::sample_until_stopped() {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
  for (Microseconds next = kShortestSleep; sleep_for(next);) {
    const Microseconds before = thread_cpu_time();
    const std::vector<ScannedProcess> processes = scan_processes(proc_.get());
    const std::uint64_t kills = kills_for_memory_ + kills_for_pids_;
    next = thresholds_.enforce_pids ? kSleepBetweenCounts : kLongestSleep;
    if (thresholds_.memory > 0) next = std::min(next, check_memory(processes));
    if (thresholds_.pids > 0) check_pids();
    if (kills_for_memory_ + kills_for_pids_ > kills) {
      // Init is left to report the command's end, and to kill what was started since the scan.
      // A sandbox without a first command goes on, and so must the watchdog.
      for (const ScannedProcess& process : processes) {
        if (process.pid != "1") signal(process.pid, SIGKILL);
      }
    }
    next = std::max(next, (thread_cpu_time() - before) * kSleepPerWork);
    if (thresholds_.cpus > 0) check_cpus(processes);
  }
}

Watchdog::Microseconds Watchdog::check_memory(const std::vector<ScannedProcess>& processes) {
  std::uint64_t used =
      limits::memory_in_use(proc_.get(), scratch_.get(), processes, thresholds_.memory);
  // A reading isn't taken in one instant, so a fork or an exit can make pages count twice.
  if (used > thresholds_.memory) used = memory_in_use();
  if (used <= thresholds_.memory) {
    return std::max(kShortestSleep,
                    Microseconds((thresholds_.memory - used) / kBytesPerMicrosecond));
  }
  findings_.fatal_memory = used;
  ++kills_for_memory_;
  return kShortestSleep;
}

void Watchdog::check_pids() {
  const std::uint64_t tasks = count_tasks(proc_.get());
  if (thresholds_.enforce_pids) {
    if (tasks <= thresholds_.pids || count_tasks(proc_.get()) <= thresholds_.pids) return;
    findings_.killed_for_pids = true;
    ++kills_for_pids_;
  } else if (tasks >= thresholds_.pids) {
    findings_.reached_pids = true;
    ++samples_at_pids_;
  }
}

void Watchdog::check_cpus(const std::vector<ScannedProcess>& processes) {
  Microseconds used{};
  for (const ScannedProcess& process : processes) used += process.cpu_time;
  // The sum dips when a child is reaped in the middle of a scan.
  used = std::max(used, cpu_used_);
  const Clock::time_point now = Clock::now();
  const auto overdrawn = (used - cpu_used_) / thresholds_.cpus - (now - cpu_checked_);
  cpu_debt_ = std::max(cpu_debt_ + std::chrono::round<Microseconds>(overdrawn), -kCpuCredit);
  cpu_used_ = used;
  cpu_checked_ = now;
  if (cpu_debt_ > kCpuTolerance) pause_sandbox(std::min(cpu_debt_, kLongestPause));
}

// A shell that saw its child stop would take that for Ctrl-Z. So parents, init included, stop first
// and continue last.
void Watchdog::pause_sandbox(Microseconds duration) {
  std::vector<ScannedProcess> processes = scan_processes(proc_.get());
  std::erase_if(processes, [](const ScannedProcess& process) { return process.state == 'T'; });
  std::set<std::string> parents;
  for (const ScannedProcess& process : processes) parents.insert(process.parent);
  for (const ScannedProcess& process : processes) {
    signal(process.pid, SIGSTOP);
    if (!parents.contains(process.pid)) continue;
    for (int look = 0; look < kLooksAtStoppingParent && is_running(proc_.get(), process.pid);
         ++look) {
      sleep_for(1ms);
    }
  }
  sleep_for(duration);
  std::for_each(processes.rbegin(), processes.rend(),
                [this](const ScannedProcess& process) { signal(process.pid, SIGCONT); });
}

void Watchdog::signal(const std::string& pid, int number) const {
  // A process's directory in any procfs serves as its pidfd.
  const sys::Fd directory = sys::open_at(proc_.get(), pid, O_RDONLY | O_DIRECTORY);
  ::syscall(SYS_pidfd_send_signal, directory.get(), number, nullptr, 0);
}

}  // namespace cordon::limits
