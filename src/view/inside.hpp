#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/policy/mount_plan.hpp"
#include "cordon/sys/trace.hpp"

// What a plan puts at a path.
namespace cordon::view {

/// `path` as seen from `directory`, without "." and "..". No link is resolved.
std::string lexical_path(std::string directory, std::string_view path);

/// One that stops before the `remote_mounts`, whose servers may never answer.
sys::Tracer local_tracer(const std::vector<std::string>& remote_mounts);

/// The innermost mount or link at or above `path`.
const policy::Mount& holder_of(const policy::MountPlan& plan, std::string_view path);

/// Whether it is one of the sandbox's own directories that lies in a kept home, on disk.
inline bool is_kept(const policy::Mount& mount) {
  return mount.kind == policy::Mount::Kind::kPrivate && mount.source != mount.path;
}

/// Whether the command finds the host's own file or link at `path`.
bool is_in_view(const policy::MountPlan& plan, const std::string& path);
/// The same for the end of a trace, and for every link on the way.
bool is_in_view(const policy::MountPlan& plan, const sys::Trace& trace);

/// Where to write a file that the command is to find at `path`. Nothing if that place is the
/// host's.
std::optional<std::string> own_place(const policy::MountPlan& plan, const std::string& path);

}  // namespace cordon::view
