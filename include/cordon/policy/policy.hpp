#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cordon/policy/limits.hpp"
#include "cordon/policy/network.hpp"
#include "cordon/policy/seccomp.hpp"

namespace cordon::policy {

enum class WorkspaceMode { kReadWrite, kReadOnly, kDiscard, kNone, kReview };

struct PathGrant {
  std::string path;       ///< Absolute and without "." or "..", but links are not yet resolved.
  std::string origin;     ///< "--ro", "profile npm".
  bool optional = false;  ///< Skipped if missing. A missing path to hide is always skipped.
};

struct FilePolicy {
  std::string directory;  ///< The workspace: absolute, with links resolved.
  /// The git directory outside a linked worktree or a submodule. It is shared as the workspace is.
  std::optional<std::string> repository;
  /// Where the command starts, if that isn't the top of the workspace.
  std::optional<std::string> start;
  WorkspaceMode workspace = WorkspaceMode::kReadWrite;
  std::optional<std::string> draft;  ///< For kReview, if it isn't the default one.
  std::vector<PathGrant> read_only;
  std::vector<PathGrant> read_write;
  std::vector<PathGrant> discarded;  ///< Writable, with the writes thrown away.
  std::vector<PathGrant> hidden;
  std::vector<PathGrant> sockets;
  std::vector<PathGrant> devices;
  bool gpu = false;
  /// Settings files for the sandbox's own HOME: a path from there, to its text.
  std::map<std::string, std::string> home_files;
  std::vector<std::string> programs;  ///< --exec: paths, or names to find on the command's PATH.
};

struct EnvPolicy {
  bool pass_all = false;
  std::vector<std::string> pass;  ///< Names; a final * matches any ending.
  std::map<std::string, std::string> set;
};

struct UserIds {
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  auto operator<=>(const UserIds&) const = default;
};

/// A home that is kept between runs.
struct HomeName {
  std::string name;
  /// The directory of the project whose own file asks for it. Empty if the caller does.
  std::string project;
  const std::string& text() const { return name; }
};

/// Everything that shapes one sandbox, after profiles and flags have been merged.
struct Policy {
  NetworkPolicy network;
  FilePolicy files;
  std::optional<HomeName> home;
  EnvPolicy env;
  Limits limits;
  SeccompPolicy seccomp;
  std::optional<UserIds> user;
  std::vector<int> keep_fds;
  bool ssh_agent = false;
  /// Lines to say once at the start, such as where cordon is stricter than an srt file.
  std::vector<std::string> notes;
};

}  // namespace cordon::policy
