#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cordon/config/resolve.hpp"
#include "cordon/supervisor/report.hpp"

namespace cordon::supervisor {

enum class Verbosity { kQuiet, kNormal, kVerbose };

struct Named;

struct RunRequest : config::ResolvedPolicy {
  RunRequest(const config::ResolvedPolicy& resolved, std::vector<std::string> words)
      : ResolvedPolicy(resolved), command(std::move(words)) {}

  std::vector<std::string> command;  ///< A named sandbox may have none.
  /// With a name, the sandbox takes requests on a control socket.
  Named* named = nullptr;
  Verbosity verbosity = Verbosity::kNormal;
  /// Takes JSON Lines as things happen.
  std::optional<int> events_fd;
  /// The sandbox is killed when this descriptor reaches its end.
  std::optional<int> lifeline_fd;
  /// Files that stay read-only and in place wherever the command can see them; links resolved.
  std::vector<std::string> guarded_files;
  /// Host directories to show, writable, in the private HOME: ".npm" -> its source.
  std::map<std::string, std::string> home_directories;
};

/// One run, from start to report, on this process's fds 0 to 2. A failure of cordon's own is said
/// on stderr and returned as Outcome::kSetupFailed. It forks, blocks signals and may leave threads
/// behind, so a process calls it once, before it has any thread.
/// Afterwards the process can't execute a program or create a namespace.
Report run(const RunRequest& request);

class LaunchGuard;
/// The same for a caller whose own preparations, such as opening a report, `guard` covers too.
Report run(const RunRequest& request, LaunchGuard& guard);

}  // namespace cordon::supervisor
