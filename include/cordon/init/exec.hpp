#pragma once

#include <linux/filter.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <termios.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cordon/policy/environment.hpp"

// Further commands in a running sandbox. Joining its namespaces would bring neither Landlock nor
// seccomp, so init forks them.
//
// The supervisor sends init one end of a new channel, on which a packet is waiting: a file with a
// packed ExecPlan, then each kPassed stream. Init forks a *monitor*, which starts the command,
// speaks confine::Status on that channel, and stays until all that the command started has ended.
// Orphans go to the monitor, so its descendants are exactly the command's processes.
namespace cordon::init {

/// The signal by which a monitor's end is told to init. Any other child of init has SIGCHLD, since
/// the kernel gives that to every orphan.
inline constexpr int kMonitorExitSignal = SIGURG;

/// The step of a kFailed that names no path, since the supervisor knows which.
inline constexpr const char* kEnterDirectory = "enter the directory";

enum class Stream : std::uint8_t { kNull, kPassed, kTerminal, kStdout };

/// The part of a plan that has a fixed size.
struct ExecSettings {
  std::array<Stream, 3> streams{};
  winsize size{};
  std::optional<termios> modes;
  rlimit open_files{};
  bool is_file_call = false;  ///< The arguments are for run_file_call, not for a program.
};

struct ExecPlan {
  ExecSettings settings;
  const std::vector<std::string>& command;
  const policy::Environment& environment;
  const std::string& directory;
  std::span<const sock_filter> users_filter;
};

/// Bytes that a monitor can use where they lie. No string of the plan may hold a NUL.
std::string pack(const ExecPlan& plan);

}  // namespace cordon::init
