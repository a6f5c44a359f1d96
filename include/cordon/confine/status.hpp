#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "cordon/confine/identity.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::confine {

/// The one fixed record that init, the gateway's set-up and the supervisor exchange. The monitor of
/// a further command uses it as init does for the first, except that its kStarted has its pid and
/// any pty's master, and its kLeftovers says whether processes are still running.
struct Status {
  enum class Kind : std::int32_t {
    // To the supervisor.
    kTimed,          ///< `step` took `value` microseconds.
    kFailed,         ///< Step, cause and remedy; `value` is the errno.
    kProtection,     ///< For the report: the protection `step` is in the state `cause`.
    kNote,           ///< `cause` is a line for stderr.
    kTerminal,       ///< Carries the master of the command's pty.
    kRefusalsFile,   ///< Carries /run/cordon/blocked, open for writing.
    kStarted,        ///< The command runs. Carries the sandbox's /proc and its scratch file system.
    kNotExecuted,    ///< execve failed with errno `value`.
    kReady,          ///< A named sandbox's command runs, if it has one.
    kStopped,        ///< The command was stopped by signal `value`.
    kSignalled,      ///< Signal `value` has been passed on.
    kLeftovers,      ///< `value` processes outlived the command, and were killed.
    kNestedSandbox,  ///< A process was refused a mount namespace.
    kTimedOut,
    kEnded,  ///< The command's wait status is `value`.
    // To init.
    kMapped,       ///< Its ids are mapped.
    kLimited,      ///< The limits are in force; `value` is 1 if it has a cgroup of its own.
    kAuthority,    ///< Carries a file with the certificate of the run's authority.
    kSignal,       ///< Send signal `value` to the command.
    kSignalGroup,  ///< Send signal `value` to the terminal's foreground, or the command's group.
    kStop,         ///< End every process, as a time-out does.
    // Between init and the gateway.
    kNetwork,    ///< Carries the sandbox's network namespace.
    kEmptyRoot,  ///< Carries a directory that stays empty, and `identity`.
    kLinked,     ///< The link is up and the gateway is confined.
  };

  static Status with_text(Kind kind, std::string_view step, std::string_view cause = {});
  static Status failure(const std::exception& error);
  sys::SetupError error() const;

  Kind kind = Kind::kFailed;
  std::int32_t value = 0;
  Identity identity;
  char step[512] = {};
  char cause[512] = {};
  char remedy[1024] = {};
};

struct ReceivedStatus {
  Status status;
  std::vector<sys::Fd> fds;
};

/// False if the peer has gone.
bool send_status(int channel, const Status& status, std::span<const int> fds = {});
/// Nothing if the peer has gone, or if a non-blocking channel is empty.
std::optional<ReceivedStatus> receive_status(int channel);
/// Waits for a record of that kind with that many descriptors. Exits quietly if the peer has gone,
/// since the peer's own failure is the one to report.
ReceivedStatus await_status(int channel, Status::Kind kind, std::size_t fd_count = 0);

/// Runs one step of a child's set-up. With `timed`, sends its time to `channel`. If it throws,
/// sends the failure and exits.
void run_step(int channel, bool timed, std::string_view name, const std::function<void()>& action);

/// A row of a set-up table.
template <typename Process>
struct Step {
  std::string_view name;
  void (Process::*action)();
};

}  // namespace cordon::confine
