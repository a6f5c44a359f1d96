#pragma once

#include <sys/types.h>

#include <cstdint>
#include <initializer_list>

// Finds one command's processes in the sandbox's procfs, `proc`. Numbers are the sandbox's.
namespace cordon::supervisor {

/// The present, as /proc/PID/stat tells the start of a process.
std::uint64_t ticks_since_boot();

/// Signals all that descends from a command's monitor. A process that is forked meanwhile may be
/// missed.
void signal_descendants(int proc, pid_t monitor, std::initializer_list<int> signals);

/// For a monitor that was killed, whose children have passed to init: kills init's orphans that
/// started at or after `since`, bar those in the first command's session. True once none is left.
bool kill_strays(int proc, pid_t monitor, std::uint64_t since);

}  // namespace cordon::supervisor
