#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cordon/hostfs/host_files.hpp"
#include "cordon/sys/trace.hpp"

/// How git finds a checkout's repository.
namespace cordon::git {

inline constexpr std::string_view kPointerPrefix = "gitdir: ";

/// A file that cordon leaves in the record of a worktree or submodule that appeared while a sandbox
/// could write there. Such a record proves nothing.
inline constexpr std::string_view kUnverifiedMark = "made-in-sandbox";

/// The absolute path in a file such as `.git`, `gitdir` or `commondir`, which lies in `base`.
std::optional<std::string> parse_pointer(std::string_view text, std::string_view prefix,
                                         std::string_view base);

/// Where that file leads, with links resolved. On failure: nothing, with errno set. A command may
/// have chosen the way, so whatever takes a tracer goes only where that does.
std::optional<std::string> follow_pointer(sys::Tracer& tracer, const std::string& file,
                                          std::string_view prefix = {});

bool is_git_directory(const std::string& path);

/// The checkout that a worktree's record or a submodule's git directory says it belongs to, as
/// written there.
std::optional<std::string> claimed_checkout(sys::Tracer& tracer, const std::string& git);

struct LinkedRepository {
  std::string directory;  ///< A worktree's common directory, or a submodule's own.
  std::string doubt;      ///< If not empty: why it must not be shared, and what to do.
};

/// The repository outside `checkout` that its `.git` file points to. A sandbox may have written
/// that file, so it counts only if git's own records, in their usual place, point back.
std::optional<LinkedRepository> linked_repository(const std::string& checkout,
                                                  const hostfs::HostFiles& files);

}  // namespace cordon::git
