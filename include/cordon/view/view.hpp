#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <ctime>
#include <utility>
#include "cordon/carry/caveat.hpp"
#include "cordon/confine/identity.hpp"
#include "cordon/hostfs/host_files.hpp"
#include "cordon/policy/environment.hpp"
#include "cordon/policy/mount_plan.hpp"
#include "cordon/view/borrowed_directory.hpp"
#include "cordon/view/git_view.hpp"
#include "cordon/view/protected_paths.hpp"

namespace cordon::view {

class KeptHome;

struct ViewRequest {
  const policy::Policy& policy;
  const policy::Defaults& defaults;
  const policy::Environment& caller;
  hostfs::HostFiles& files;
  const std::vector<std::string>& guarded_files;
  const std::map<std::string, std::string>& home_directories;
  std::span<const std::string> command;
  /// For --workspace review: the host's trees, each with the copy to show in its place.
  std::map<std::string, std::string> drafts;
};

/// A file of the host's with a mount of its own, which doesn't follow a new file of that name.
struct MountedFile {
  std::string path;
  std::pair<dev_t, ino_t> id;
  bool writable;  ///< Otherwise it is protected or hidden.
};

/// A protection that is weaker than the user would think.
struct Gap {
  std::string text;
  bool despite_quiet = true;
};

/// The files that a command will see.
struct View {
  policy::MountPlan plan;
  std::string home;                     ///< As in HOME.
  std::string real_home;                ///< With links resolved.
  std::shared_ptr<KeptHome> kept_home;  ///< With --home.
  std::string directory;                ///< Where the command starts.
  std::vector<std::string> sockets;   ///< The host's that it may connect to, or their directories.
  std::vector<std::string> programs;  ///< If not empty, all that it may execute.
  /// A read-only mount doesn't stop writes to a device. True: granted for writing.
  std::map<std::string, bool> devices;
  std::vector<std::string> host_mounts;
  ProtectedScope scope;
  ProtectedPaths protected_paths;
  std::vector<MountedFile> mounted_files;
  std::string workspace;
  GitView git;
  std::vector<BorrowedDirectory> borrowed;
  timespec planned_at{};  ///< By the clock that stamps files.
  std::string shell;      ///< The command's login shell.
  /// To be written in the sandbox's own directories: path to content.
  std::map<std::string, std::string> files;
  policy::Environment variables;  ///< For the command, besides those of the policy.
  /// What --workspace discard copies beforehand, and the trees where that may not be all.
  std::set<std::string> unmapped;
  std::vector<std::pair<std::string, policy::UserIds>> partly_searched;
  std::vector<std::string> command_words;
  std::vector<carry::Caveat> caveats;
  std::vector<Gap> gaps;
  std::vector<std::string> notes;
};

/// Looks at the host and plans the view. Throws SetupError.
View plan_view(const ViewRequest& request, const confine::Identity& identity);

}  // namespace cordon::view
