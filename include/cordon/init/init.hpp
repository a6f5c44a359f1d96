#pragma once

#include <linux/filter.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <termios.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/policy/environment.hpp"
#include "cordon/sys/fd.hpp"
#include "cordon/view/generated_files.hpp"
#include "cordon/view/view.hpp"

namespace cordon::init {

/// Init is cloned into these, unless the gateway has made the user namespace. The network and
/// cgroup namespaces come later in its set-up.
inline constexpr unsigned kInitNamespaces =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS;

/// Between a time-out's TERM and its KILL.
inline constexpr std::chrono::seconds kTimeoutGrace{2};

/// SSH_AUTH_SOCK, under --ssh-agent.
inline constexpr std::string_view kSshAgentPath = "/run/ssh-agent";

/// A descriptor that the command gets.
struct PassedFd {
  static constexpr int kTerminal = -1;

  int number;
  int source;  ///< `number` itself, an inherited stand-in, or kTerminal for the private pty.
};

struct TerminalSettings {
  termios modes;
  winsize size;
};

/// What the command inherits of the caller's state, where cordon changes its own.
struct CallerState {
  sigset_t blocked;
  bool ignores_children = false;
  rlimit open_files;
};

/// What init starts from. The descriptors are inherited across the fork.
struct InitLaunch {
  const policy::Policy& policy;
  const std::vector<std::string>& command;  ///< A named sandbox may have none.
  const policy::Environment& environment;
  const confine::Identity& identity;
  const view::View& view;
  const view::GeneratedFiles& files;
  std::vector<sys::Fd>& mapped_trees;
  std::uint64_t scratch_size;  ///< Of the sandbox's tmpfs; 0 for the kernel's default.
  /// From --seccomp FILE. It may forbid what init needs, so only the command gets it.
  std::span<const sock_filter> users_filter;
  std::vector<PassedFd> passed;
  std::optional<TerminalSettings> terminal;
  CallerState caller;
  int supervisor;          ///< Status records, both ways.
  int gateway;             ///< To it during set-up, or -1.
  int socket_requests;     ///< An address family in, a socket of the sandbox's network out; or -1.
  int ssh_agent = -1;      ///< A Unix socket that is to listen at kSshAgentPath.
  int exec_requests = -1;  ///< In a named sandbox: see exec.hpp.
  bool timed;
};

/// The whole life of the sandbox's PID 1, from a fresh clone with every signal blocked.
int run_init(const InitLaunch& launch);

}  // namespace cordon::init
