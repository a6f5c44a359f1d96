#pragma once

#include <string>
#include <vector>

#include "cordon/hostfs/host_files.hpp"
#include "cordon/policy/environment.hpp"
#include "cordon/sys/fd.hpp"

// The directories that cordon keeps for itself. Everything here throws SetupError.
namespace cordon::state {

/// A directory that only the caller can enter.
struct Directory {
  /// Opens `name` in it, following no link. If that is missing: makes it, or else is empty.
  Directory child(const std::string& name, bool create) const;
  explicit operator bool() const { return static_cast<bool>(fd); }

  sys::Fd fd;        ///< Open for reading, so it can be locked and listed.
  std::string path;  ///< Without links.
};

/// Every directory that must be absent from every sandbox, whether or not it exists yet.
std::vector<std::string> private_directories(const policy::Environment& caller);

/// Makes `path` and what is missing above it. Root leaves each to the owner of its parent.
/// On failure: false, with errno set.
bool make_directories(const std::string& path);

/// Refuses a link that a sandbox could have planted, and a directory that others could write.
/// If it is missing: makes it, or else is empty. `what` is as in "cannot use WHAT PATH".
Directory open_private_directory(const std::string& path, const hostfs::HostFiles& files,
                                 bool create, const std::string& what);

/// $XDG_STATE_HOME/cordon, or ~/.local/state/cordon, opened as above.
Directory open_state_directory(const policy::Environment& caller, const hostfs::HostFiles& files,
                               bool create);

/// Gives `directory` the file `name` unless it has one, in one step. Returns what the file holds.
std::string keep_first(const Directory& directory, const std::string& name,
                       const std::string& text);

/// Returns the number in the directory's file "format", which is `newest` if it had none yet.
/// Refuses a higher one. `what` is as in "cannot use WHAT": "the home work".
int check_format(const Directory& directory, int newest, const std::string& what);

}  // namespace cordon::state
