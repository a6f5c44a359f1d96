#include "cordon/limits/reading.hpp"

#include "process_scan.hpp"

namespace cordon::limits {

Reading take_reading(int proc, int scratch) {
  const std::vector<ScannedProcess> processes = scan_processes(proc);
  Reading reading{.memory = memory_in_use(proc, scratch, processes, UINT64_MAX)};
  for (const ScannedProcess& process : processes) {
    reading.cpu_time += process.cpu_time;
    if (process.pid != "1") ++reading.processes;
  }
  return reading;
}

}  // namespace cordon::limits
