#pragma once

#include <string>
#include <vector>

#include "cordon/policy/environment.hpp"
#include "cordon/state/directory.hpp"

// Where the sockets of named sandboxes lie.
namespace cordon::state {

/// The best first: in $XDG_RUNTIME_DIR, in /run/user/UID, and in /tmp. Each is a private directory
/// of the caller's, or is missing. A name in /tmp that is taken gives way to the next.
std::vector<std::string> runtime_directories(const policy::Environment& caller);

/// Those that were in use while someone else had a name in /tmp. It lists all of /tmp.
std::vector<std::string> spare_runtime_directories();

/// Empty unless `path` is, or with `create` can be made, a private directory of the caller's.
Directory open_runtime_directory(const std::string& path, bool create);

}  // namespace cordon::state
