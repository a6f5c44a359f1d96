#include "cordon/limits/limiter.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <thread>

#include "cgroup_setup.hpp"
#include "cordon/policy/default_limits.hpp"
#include "cordon/sys/error.hpp"
#include "watchdog.hpp"

namespace cordon::limits {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

/// How long a command runs before systemd is asked for a scope; most end sooner. On a slow machine
/// the delay is several times what the set-up took.
constexpr Clock::duration kDelayBeforeScope = std::chrono::milliseconds(250);
constexpr int kDelayInSetups = 4;
/// A cgroup isn't charged for memory that its processes took before they were moved into it. If
/// that was more than this fraction of the limit, the watchdog keeps running.
constexpr std::uint64_t kUnchargedShare = 16;

template <typename Number>
RequestedLimit request_for(Resource resource, std::optional<Number> written, Number fallback,
                           bool best_effort, const policy::Cap& cap = {}) {
  return {{.value = static_cast<double>(written.value_or(fallback)), .cap = cap},
          resource,
          !written,
          best_effort};
}

/// RLIMIT_NPROC counts within a user namespace, so it is a limit on the sandbox alone.
void limit_tasks(pid_t init, std::uint64_t count) {
  const std::string step = "limit the sandbox's processes";
  rlimit limit{};
  sys::check(::prlimit(init, RLIMIT_NPROC, nullptr, &limit), step);
  limit = {std::min<rlim_t>(limit.rlim_cur, count), std::min<rlim_t>(limit.rlim_max, count)};
  sys::check(::prlimit(init, RLIMIT_NPROC, &limit, nullptr), step);
}

/// Spares the watchdog most pauses, and tells runtimes how many threads to start. It starts from
/// the current CPU so that sandboxes spread out.
void pin_to_cpus(pid_t init, double cpus) {
  cpu_set_t allowed;
  cpu_set_t chosen{};
  if (::sched_getaffinity(init, sizeof allowed, &allowed) != 0) return;
  const int first = std::max(::sched_getcpu(), 0);
  for (int step = 0; step < CPU_SETSIZE && CPU_COUNT(&chosen) < cpus; ++step) {
    const int cpu = (first + step) % CPU_SETSIZE;
    if (CPU_ISSET(cpu, &allowed)) CPU_SET(cpu, &chosen);
  }
  ::sched_setaffinity(init, sizeof chosen, &chosen);
}

/// Of the processes that have been reaped, the kernel knows only the largest.
Usage reaped_usage() {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  const auto time_of = [](timeval time) {
    return std::chrono::seconds(time.tv_sec) + microseconds(time.tv_usec);
  };
  return {.peak_memory = static_cast<std::uint64_t>(usage.ru_maxrss) * 1024,
          .cpu_time = time_of(usage.ru_utime) + time_of(usage.ru_stime)};
}

}  // namespace

class Limiter::State {
 public:
  State(const policy::Limits& limits, bool keeps_root_uid)
      : requested{request_for(Resource::kMemory, limits.memory, policy::default_memory(),
                              limits.best_effort.memory, limits.memory_cap),
                  request_for(Resource::kCpus, limits.cpus, 0.0, limits.best_effort.cpus),
                  request_for(Resource::kPids, limits.pids, policy::kDefaultPids,
                              limits.best_effort.pids, limits.pids_cap)},
        rlimit_binds_(!keeps_root_uid) {
    // The default on processes isn't worth a cgroup where an rlimit does as well.
    if (memory_.wanted() || requested.any_written() || (pids_.wanted() && !rlimit_binds_)) {
      cgroup_setup.prepare(requested);
    }
    moves_late_ = cgroup_setup.needs_systemd() && !requested.any_written();
    if (moves_late_ && memory_.wanted()) memory_.enforcer = Enforcer::kWatchdog;
    if (!cgroup_setup.needs_systemd()) choose_fallbacks();
  }

  void adopt(pid_t init, bool has_gateway) {
    init_ = init;
    own_tasks_ = kInitTasks + (has_gateway ? 1 : 0);
    if (!moves_late_) cgroup_setup.request_scope(init, requested);
  }

  bool settle() {
    cgroup_setup.settle(init_, requested);
    choose_fallbacks();
    if (pids_.enforcer == Enforcer::kRlimit) limit_tasks(init_, pids_.count() + own_tasks_);
    if (cpus_.enforcer == Enforcer::kWatchdog) pin_to_cpus(init_, cpus_.value);
    return cgroup_setup.cgroup().has_value();
  }

  std::optional<std::string> fallback_notice() {
    std::vector<Fallback> fallbacks;
    for (const RequestedLimit* limit : requested.all()) {
      if (limit->written() && limit->best_effort && limit->enforcer != Enforcer::kCgroup2) {
        fallbacks.push_back({limit->resource, *limit, limit->obstacle.cause});
      }
    }
    if (fallbacks.empty()) return std::nullopt;
    return fallback_line(fallbacks);
  }

  void watch(sys::Fd proc, sys::Fd scratch) {
    if (const auto& cgroup = cgroup_setup.cgroup()) cgroup->sweep();
    Watchdog::Thresholds thresholds{.enforce_pids = pids_.enforcer == Enforcer::kWatchdog};
    if (memory_.enforcer == Enforcer::kWatchdog) thresholds.memory = memory_.count();
    if (cpus_.enforcer == Enforcer::kWatchdog) thresholds.cpus = cpus_.value;
    if (pids_.written() && pids_.enforcer != Enforcer::kCgroup2) thresholds.pids = pids_.count();
    if (thresholds.memory > 0 || thresholds.cpus > 0 || thresholds.pids > 0) {
      watchdog_.emplace(thresholds, std::move(proc), std::move(scratch));
    }
    as_watched_ = applied();
    is_moving_ = moves_late_;
    if (!moves_late_) return;
    mover_ = std::jthread([this](const std::stop_token& stop) {
      move_late(stop);
      is_moving_ = false;
    });
  }

  void stop_watching() {
    if (watchdog_) watchdog_->ask_to_stop();
  }

  HitCounts hits() const {
    HitCounts counts = watchdog_ ? watchdog_->hits() : HitCounts{};
    if (!is_moving_ && cgroup_setup.cgroup()) {
      counts.oom_kills = cgroup_setup.cgroup()->events("memory.events", "oom_kill");
      counts.refused_forks = cgroup_setup.cgroup()->events("pids.events", "max");
    }
    return counts;
  }

  std::optional<std::string> hit_since(const HitCounts& before) const {
    const HitCounts now = hits();
    const std::uint64_t files = watchdog_ ? watchdog_->files_in_memory() : 0;
    LimitsHit hit{.oom_kills = now.oom_kills - before.oom_kills,
                  .refused_forks = now.refused_forks - before.refused_forks,
                  .watchdog = {.fatal_memory = now.kills_for_memory - before.kills_for_memory,
                               .reached_pids = now.samples_at_pids > before.samples_at_pids,
                               .killed_for_pids = now.kills_for_pids > before.kills_for_pids,
                               .filled_scratch = files > 0 && files >= memory_.count()},
                  .lasting_files = files};
    hit.at_own_limit =
        hit.oom_kills > 0 && cgroup_setup.cgroup()->events("memory.events", "oom") > 0;
    const std::vector<std::string> lines = limits_hit_lines(as_watched_, hit);
    return lines.empty() ? std::nullopt : std::optional(lines.front());
  }

  Usage finish(std::uint64_t leftovers) {
    mover_ = {};
    Usage used = reaped_usage();
    LimitsHit hit;
    if (watchdog_) hit.watchdog = watchdog_->stop();
    watchdog_.reset();
    // The kernel keeps no count of the forks that an rlimit refused. A command that gives up at the
    // first refusal is too quick for the watchdog, but leaves a sandbox that is still full.
    if (pids_.enforcer == Enforcer::kRlimit && leftovers > 0 && leftovers + 1 >= pids_.count()) {
      hit.watchdog.reached_pids = true;
    }
    if (const auto& cgroup = cgroup_setup.cgroup()) read_counters(*cgroup, used, hit);
    if (hit.watchdog.fatal_memory > 0) used.peak_memory = hit.watchdog.fatal_memory;
    used.out_of_memory = hit.oom_kills > 0 || hit.watchdog.fatal_memory > 0;
    used.notes = limits_hit_lines(applied(), hit);
    return used;
  }

  AppliedLimits applied() const { return {memory_, cpus_, pids_}; }

  RequestedLimits requested;
  CgroupSetup cgroup_setup;

 private:
  void choose_fallbacks() {
    if (pids_.unmet() && rlimit_binds_) pids_.enforcer = Enforcer::kRlimit;
    for (RequestedLimit* limit : requested.all()) {
      if (!limit->unmet() || limit->is_default) continue;
      if (!limit->best_effort) {
        throw unenforceable(limit->resource, limit->value, limit->obstacle);
      }
      limit->enforcer = Enforcer::kWatchdog;
    }
  }

  /// On a thread that has `requested`, `cgroup_setup` and `watchdog_` to itself until finish().
  void move_late(const std::stop_token& stop) {
    const auto delay = std::max(kDelayBeforeScope, (Clock::now() - created_) * kDelayInSetups);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, delay, [] { return false; });
    if (stop.stop_requested() || !cgroup_setup.move_running(init_, requested, stop)) return;
    if (watchdog_ && memory_.enforcer == Enforcer::kCgroup2 &&
        watchdog_->memory_in_use() <= memory_.count() / kUnchargedShare) {
      watchdog_->stop();
    }
  }

  void read_counters(const RunCgroup& cgroup, Usage& used, LimitsHit& hit) const {
    // A cgroup that the sandbox entered late didn't see the start of the run.
    if (const auto peak = cgroup.inner().number("memory.peak")) {
      used.peak_memory = moves_late_ ? std::max(*peak, used.peak_memory) : *peak;
    }
    if (const auto time = cgroup.inner().number("cpu.stat", "usage_usec"); time && !moves_late_) {
      used.cpu_time = microseconds(*time);
    }
    hit.oom_kills = cgroup.events("memory.events", "oom_kill");
    hit.at_own_limit = hit.oom_kills > 0 && cgroup.events("memory.events", "oom") > 0;
    hit.refused_forks = cgroup.events("pids.events", "max");
  }

  RequestedLimit& memory_ = requested.memory;
  RequestedLimit& cpus_ = requested.cpus;
  RequestedLimit& pids_ = requested.pids;
  bool rlimit_binds_;
  /// Only a limit that the user wrote is worth holding the launch up for systemd.
  bool moves_late_ = false;
  Clock::time_point created_ = Clock::now();
  pid_t init_ = -1;
  /// cordon's processes in the user namespace, which an rlimit counts too.
  std::uint64_t own_tasks_ = kInitTasks;
  std::optional<Watchdog> watchdog_;
  AppliedLimits as_watched_;
  std::atomic<bool> is_moving_ = false;
  std::jthread mover_;  ///< Last, so that it ends before what it uses.
};

Limiter::Limiter(const policy::Limits& limits, bool keeps_root_uid)
    : state_(std::make_unique<State>(limits, keeps_root_uid)) {}

Limiter::~Limiter() = default;

int Limiter::cgroup() const { return state_->cgroup_setup.clone_target(); }

std::uint64_t Limiter::scratch_size() const { return state_->requested.memory.count(); }

void Limiter::adopt(pid_t init, bool has_gateway) { state_->adopt(init, has_gateway); }

bool Limiter::settle() { return state_->settle(); }

AppliedLimits Limiter::applied() const { return state_->applied(); }

std::optional<std::string> Limiter::fallback_notice() const { return state_->fallback_notice(); }

void Limiter::watch(sys::Fd proc, sys::Fd scratch) {
  state_->watch(std::move(proc), std::move(scratch));
}

void Limiter::stop_watching() { state_->stop_watching(); }

HitCounts Limiter::hits() const { return state_->hits(); }

std::optional<std::string> Limiter::hit_since(const HitCounts& before) const {
  return state_->hit_since(before);
}

Usage Limiter::finish(std::uint64_t leftovers) { return state_->finish(leftovers); }

}  // namespace cordon::limits
