#include "limit_messages.hpp"

#include <algorithm>

namespace cordon::limits {
namespace {

std::string amount(Resource resource, double value) {
  const auto whole = static_cast<std::uint64_t>(value);
  if (resource == Resource::kMemory) return policy::size_text(whole);
  return resource == Resource::kCpus ? policy::cpus_text(value) : std::to_string(whole);
}

std::string flag(Resource resource, double value) {
  constexpr const char* kFlags[] = {"--memory ", "--cpus ", "--pids "};
  return kFlags[static_cast<int>(resource)] + amount(resource, value);
}

std::string method(const Fallback& fallback) {
  if (fallback.limit.enforcer == Enforcer::kRlimit) return "an rlimit";
  return fallback.resource == Resource::kCpus ? "CPU affinity and a watchdog" : "a watchdog";
}

std::string counted(std::uint64_t count, const std::string& one, const std::string& several) {
  return std::to_string(count) + ' ' + (count == 1 ? one : several);
}

std::string raise(Resource resource, const AppliedLimit& limit) {
  const double twice = 2 * limit.value;
  const double more = limit.cap.most > 0 ? std::min(twice, limit.cap.most) : twice;
  return limit.cap.hint(limit.value, "raise it with " + flag(resource, more));
}

}  // namespace

sys::SetupError unenforceable(Resource resource, double value, const Obstacle& obstacle) {
  return {"enforce " + flag(resource, value), obstacle.cause,
          (obstacle.remedy.empty() ? "" : obstacle.remedy + ", or ") +
              "accept a watchdog with --limits best-effort"};
}

std::string fallback_line(const std::vector<Fallback>& fallbacks) {
  std::string line = "best-effort limits: ";
  for (const Fallback& fallback : fallbacks) {
    if (&fallback != &fallbacks.front()) line += ", ";
    line += flag(fallback.resource, fallback.limit.value) + " by " + method(fallback);
  }
  return line + " (" + fallbacks.front().cause + ')';
}

std::vector<std::string> limits_hit_lines(const AppliedLimits& limits, const LimitsHit& hit) {
  std::vector<std::string> lines;
  const auto about_memory = [&](const std::string& what) {
    const bool is_files = 2 * static_cast<double>(hit.lasting_files) > limits.memory.value;
    lines.push_back(what + " the memory limit of " +
                    amount(Resource::kMemory, limits.memory.value) +
                    ", which includes /tmp and HOME" +
                    (is_files ? "; files there take most of it, so delete some" : "") +
                    raise(Resource::kMemory, limits.memory));
  };
  const auto about_pids = [&](const std::string& what) {
    const auto most = static_cast<std::uint64_t>(limits.pids.value);
    lines.push_back(what + " the limit of " +
                    counted(most, "process or thread", "processes and threads") +
                    raise(Resource::kPids, limits.pids));
  };

  const std::string killed =
      "out of memory: the kernel killed " + counted(hit.oom_kills, "process", "processes");
  if (hit.at_own_limit) {
    about_memory(killed + " at");
  } else if (hit.oom_kills > 0) {
    lines.push_back(killed +
                    " because the machine, or the cgroup that cordon runs in, had no more");
  } else if (hit.watchdog.fatal_memory > 0) {
    about_memory("out of memory: the watchdog killed the sandbox for exceeding");
  } else if (hit.watchdog.filled_scratch) {
    about_memory("out of space: files reached");
  }

  if (hit.refused_forks > 0) {
    about_pids("the kernel refused " + counted(hit.refused_forks, "fork", "forks") + " at");
  } else if (hit.watchdog.killed_for_pids) {
    about_pids("the watchdog killed the sandbox for exceeding");
  } else if (hit.watchdog.reached_pids && limits.pids.value > 1) {
    // An rlimit keeps no count of refusals, and the command alone fills a limit of 1.
    about_pids("forks may have been refused: the sandbox reached");
  }
  return lines;
}

}  // namespace cordon::limits
