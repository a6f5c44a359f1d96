#include "cordon/sandbox/limiter.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "cordon/policy/default_limits.hpp"
#include "cordon/sandbox/cgroup_site.hpp"
#include "cordon/sandbox/limit_messages.hpp"
#include "cordon/sandbox/run_cgroup.hpp"
#include "cordon/sandbox/user_scope.hpp"
#include "cordon/sandbox/watchdog.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::sandbox {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Site = CgroupSite::Kind;

/// Init is in the cgroup and has the command's uid, but isn't the command's to pay for.
constexpr std::uint64_t kInit = 1;

constexpr std::chrono::microseconds kPatienceForWrittenLimits = 25s;
/// For defaults: this many times as long as connecting took, so a slow machine gets longer.
constexpr int kPatienceFactor = 25;
constexpr std::chrono::microseconds kLeastPatience = 50ms;

struct sysinfo machine() {
  struct sysinfo info{};
  ::sysinfo(&info);
  return info;
}

/// Container runtimes refuse it, and CLONE_INTO_CGROUP with it.
bool has_clone3() { return ::syscall(SYS_clone3, nullptr, 0) < 0 && errno == EINVAL; }

Obstacle obstacle_from(const sys::SetupError& error) {
  return {"failed to " + error.step() + " (" + error.cause() + ')', error.remedy()};
}

/// One limit on its way to an enforcer.
struct Demand {
  bool wanted() const { return applied.value > 0; }
  bool unmet() const { return wanted() && applied.enforcer == Enforcer::kNone; }
  bool written() const { return wanted() && !is_default; }
  std::uint64_t count() const { return static_cast<std::uint64_t>(applied.value); }

  Resource resource;
  AppliedLimit& applied;
  bool is_default;
  bool best_effort;
  Obstacle obstacle;
};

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

/// A flag that init can set and the supervisor read.
std::shared_ptr<bool> make_shared_flag() {
  void* page = ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) sys::fail("share a page with init");
  return {static_cast<bool*>(page), [](bool* flag) { ::munmap(flag, 1); }};
}

}  // namespace

class Limiter::State {
 public:
  State(const policy::Limits& limits, bool keeps_root_uid)
      : memory_{Resource::kMemory, applied.memory, !limits.memory, limits.best_effort.memory},
        cpus_{Resource::kCpus, applied.cpus, !limits.cpus, limits.best_effort.cpus},
        pids_{Resource::kPids, applied.pids, !limits.pids, limits.best_effort.pids},
        rlimit_binds_(!keeps_root_uid) {
    applied.memory.value = static_cast<double>(limits.memory.value_or(policy::default_memory()));
    applied.cpus.value = limits.cpus.value_or(0);
    applied.pids.value = static_cast<double>(limits.pids.value_or(policy::kDefaultPids));
    // The default on processes isn't worth a cgroup where an rlimit does as well.
    if (memory_.wanted() || any_written() || (pids_.wanted() && !rlimit_binds_)) find_cgroup();
    if (site_.kind != Site::kUserScope) choose_stand_ins();
  }

  void adopt(pid_t init, bool has_gateway) {
    init_ = init;
    own_tasks_ = kInit + (has_gateway ? 1 : 0);
    if (site_.kind != Site::kUserScope) return;
    const Clock::time_point start = Clock::now();
    attempt([&] { scope_.emplace(init); });
    const auto took = std::chrono::ceil<std::chrono::microseconds>(Clock::now() - start);
    patience_ = any_written() ? kPatienceForWrittenLimits
                              : std::max(kLeastPatience, took * kPatienceFactor);
  }

  bool settle() {
    if (scope_) {
      attempt([&] { occupy_scope(); });
    } else if (cgroup_ && !birthplace) {
      attempt([&] { move(init_, cgroup_->inner()); });
    }
    choose_stand_ins();
    if (applied.pids.enforcer == Enforcer::kRlimit) limit_tasks(init_, pids_.count() + own_tasks_);
    if (applied.cpus.enforcer == Enforcer::kWatchdog) pin_to_cpus(init_, applied.cpus.value);
    return cgroup_.has_value();
  }

  std::optional<std::string> announcement() const {
    std::vector<StandIn> stand_ins;
    for (const Demand* demand : {&memory_, &cpus_, &pids_}) {
      if (demand->written() && demand->best_effort &&
          demand->applied.enforcer != Enforcer::kCgroup2) {
        stand_ins.push_back({demand->resource, demand->applied, demand->obstacle.cause});
      }
    }
    if (stand_ins.empty()) return std::nullopt;
    return stand_in_line(stand_ins);
  }

  void watch(sys::Fd proc, sys::Fd scratch) {
    if (cgroup_) cgroup_->sweep();
    Watchdog::Orders orders{.enforce_pids = applied.pids.enforcer == Enforcer::kWatchdog};
    if (applied.memory.enforcer == Enforcer::kWatchdog) orders.memory = memory_.count();
    if (applied.cpus.enforcer == Enforcer::kWatchdog) orders.cpus = applied.cpus.value;
    if (pids_.written() && applied.pids.enforcer != Enforcer::kCgroup2) orders.pids = pids_.count();
    if (orders.memory > 0 || orders.cpus > 0 || orders.pids > 0) {
      watchdog_.emplace(orders, std::move(proc), std::move(scratch));
    }
  }

  // The kernel keeps no count of the forks that an rlimit refused. A command that gives up at the
  // first refusal is too quick for the watchdog, but leaves a sandbox that is still full.
  void count_leftovers() const {
    if (!pids_.wanted() || applied.pids.enforcer == Enforcer::kCgroup2) return;
    // Init's seccomp filter may refuse openat2.
    const sys::Fd proc(::open("/proc", O_PATH | O_CLOEXEC));
    const sys::Fd file(::openat(proc.get(), "loadavg", O_RDONLY | O_CLOEXEC));
    const std::string load = sys::read_all(file.get()).value_or("");
    // It ends in the last pid that was given out, which for most commands settles the matter.
    if (std::strtoull(load.c_str() + load.rfind(' ') + 1, nullptr, 10) <= pids_.count()) return;
    *ended_full_ = count_tasks(proc.get()) + 1 >= pids_.count();
  }

  Consumption finish() {
    Consumption used;
    Overruns overruns;
    if (watchdog_) overruns.watchdog = watchdog_->stop();
    watchdog_.reset();
    if (*ended_full_ && applied.pids.enforcer == Enforcer::kRlimit) {
      overruns.watchdog.reached_pids = true;
    }
    if (cgroup_) {
      used.peak_memory = cgroup_->inner().number("memory.peak");
      if (const auto time = cgroup_->inner().number("cpu.stat", "usage_usec")) {
        used.cpu_time = std::chrono::microseconds(*time);
      }
      overruns.oom_kills = cgroup_->events("memory.events", "oom_kill");
      overruns.at_own_limit = overruns.oom_kills > 0 && cgroup_->events("memory.events", "oom") > 0;
      overruns.refused_forks = cgroup_->events("pids.events", "max");
    }
    if (overruns.watchdog.fatal_memory > 0) used.peak_memory = overruns.watchdog.fatal_memory;
    used.out_of_memory = overruns.oom_kills > 0 || overruns.watchdog.fatal_memory > 0;
    used.notes = overrun_lines(applied, overruns);
    return used;
  }

  AppliedLimits applied;
  sys::Fd birthplace;

 private:
  bool any_written() const { return memory_.written() || cpus_.written() || pids_.written(); }

  static void move(pid_t pid, const Cgroup& cgroup) {
    if (!cgroup.take(pid)) sys::fail("move a process into " + cgroup.path());
  }

  void do_without_cgroup(const Obstacle& obstacle) {
    for (Demand* demand : {&memory_, &cpus_, &pids_}) {
      demand->applied.enforcer = Enforcer::kNone;
      demand->obstacle = obstacle;
    }
    birthplace.reset();
    cgroup_.reset();
  }

  template <typename Action>
  void attempt(const Action& action) {
    try {
      action();
    } catch (const sys::SetupError& error) {
      do_without_cgroup(obstacle_from(error));
    }
  }

  void find_cgroup() {
    site_ = CgroupSite::find(any_written());
    if (site_.kind == Site::kNone) do_without_cgroup(site_.obstacle);
    if (site_.kind != Site::kReady && site_.kind != Site::kOccupied) return;
    attempt([&] {
      if (site_.kind == Site::kOccupied) stepped_aside_.emplace(site_.base);
      cgroup_.emplace(site_.base);
      write_limits(*cgroup_);
      if (has_clone3()) birthplace = sys::open_at(AT_FDCWD, cgroup_->inner().path(), O_PATH);
    });
  }

  void occupy_scope() {
    site_.base = scope_->await(patience_);
    const Cgroup aside = site_.base.child("keeper");
    aside.create();
    move(scope_->keeper(), aside);
    cgroup_.emplace(site_.base);
    move(init_, cgroup_->inner());
    write_limits(*cgroup_);
  }

  /// Whether the cgroup is to hold `demand`, which is first cut down to the caller's own limit.
  template <typename Number>
  bool take_on(Demand& demand, const std::string& controller, std::optional<Number> callers) {
    if (!demand.wanted() && !callers) return false;
    if (!cgroup_->enable(controller)) {
      demand.obstacle = missing_controller(site_.base, controller);
      return false;
    }
    if (callers && (!demand.wanted() || static_cast<double>(*callers) < demand.applied.value)) {
      demand.applied.value = static_cast<double>(*callers);
    }
    demand.applied.enforcer = Enforcer::kCgroup2;
    return true;
  }

  void write_limits(const RunCgroup& cgroup) {
    if (take_on(memory_, "memory", site_.left_behind.memory)) {
      cgroup.limit_memory(memory_.count());
      if (!cgroup.forbid_swap() && memory_.written() && machine().totalswap > 0) {
        applied.memory.enforcer = Enforcer::kNone;
        memory_.obstacle = {"the kernel doesn't account for swap", "boot with swapaccount=1"};
      }
    }
    if (take_on(cpus_, "cpu", site_.left_behind.cpus)) cgroup.limit_cpus(applied.cpus.value);
    if (take_on(pids_, "pids", site_.left_behind.pids)) cgroup.limit_pids(pids_.count() + kInit);
  }

  void choose_stand_ins() {
    if (pids_.unmet() && rlimit_binds_) applied.pids.enforcer = Enforcer::kRlimit;
    for (Demand* demand : {&memory_, &cpus_, &pids_}) {
      if (!demand->unmet() || demand->is_default) continue;
      if (!demand->best_effort) {
        throw unenforceable(demand->resource, demand->applied.value, demand->obstacle);
      }
      demand->applied.enforcer = Enforcer::kWatchdog;
    }
  }

  Demand memory_;
  Demand cpus_;
  Demand pids_;
  bool rlimit_binds_;
  std::shared_ptr<bool> ended_full_ = make_shared_flag();
  pid_t init_ = -1;
  /// cordon's processes in the user namespace, which an rlimit counts too.
  std::uint64_t own_tasks_ = kInit;
  CgroupSite site_;
  std::chrono::microseconds patience_{};
  // Destroyed from the last to the first.
  std::optional<SteppedAside> stepped_aside_;
  std::optional<UserScope> scope_;
  std::optional<RunCgroup> cgroup_;
  std::optional<Watchdog> watchdog_;
};

Limiter::Limiter(const policy::Limits& limits, bool keeps_root_uid)
    : state_(std::make_unique<State>(limits, keeps_root_uid)) {}

Limiter::~Limiter() = default;

int Limiter::cgroup() const { return state_->birthplace.get(); }

std::uint64_t Limiter::scratch_size() const {
  return static_cast<std::uint64_t>(state_->applied.memory.value);
}

void Limiter::adopt(pid_t init, bool has_gateway) { state_->adopt(init, has_gateway); }

bool Limiter::settle() { return state_->settle(); }

const AppliedLimits& Limiter::applied() const { return state_->applied; }

std::optional<std::string> Limiter::announcement() const { return state_->announcement(); }

void Limiter::watch(sys::Fd proc, sys::Fd scratch) {
  state_->watch(std::move(proc), std::move(scratch));
}

void Limiter::count_leftovers() const { state_->count_leftovers(); }

Consumption Limiter::finish() { return state_->finish(); }

}  // namespace cordon::sandbox
