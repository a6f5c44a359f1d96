#pragma once

#include <sys/stat.h>

#include <filesystem>

#include "lab/lab.hpp"

namespace cordon::lab {

/// Whether STRESS=short asks for the form that CI runs.
inline bool short_form() {
  const char* form = std::getenv("STRESS");
  return form != nullptr && std::string_view(form) == "short";
}

inline int sized(int full, int brief) { return short_form() ? brief : full; }

inline long descriptors_of(pid_t pid) {
  // Only root may list an undumpable process's descriptors; since Linux 6.2 the size counts them.
  const std::string fds = "/proc/" + std::to_string(pid) + "/fd";
  struct stat status{};
  ::stat(fds.c_str(), &status);
  std::error_code unlisted;
  const long listed = std::distance(std::filesystem::directory_iterator(fds, unlisted), {});
  return std::max(listed, status.st_size);
}

/// What cordon's own processes hold, all together.
struct Footprint {
  int processes = 0;
  long fds = 0;
  long resident_kib = 0;
  long peak_kib = 0;
};

class Stress : public Lab {
 protected:
  /// Of `sandbox` and those of its descendants that still run cordon's binary.
  static Footprint footprint(const Process& sandbox) {
    Footprint sum;
    add(sum, sandbox.pid());
    for (const ProcessInfo& process : descendants_of(sandbox.pid())) {
      if (process.name.starts_with("cordon")) add(sum, process.pid);
    }
    return sum;
  }

  /// Everything that a run could leave on the host, bar processes. A namespace lives only as long
  /// as a process, a descriptor or a mount holds it.
  std::string host_state() {
    return must("cat /proc/self/mountinfo; ip -br link; find /tmp /var/tmp /run " + scratch(),
                {.as = Caller::kRoot});
  }

 private:
  static void add(Footprint& sum, pid_t pid) {
    sum.fds += descriptors_of(pid);
    sum.resident_kib += proc_figure(pid, "status", "VmRSS:");
    sum.peak_kib += proc_figure(pid, "status", "VmHWM:");
    ++sum.processes;
  }
};

}  // namespace cordon::lab
