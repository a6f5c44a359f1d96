#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cordon/confine/identity.hpp"
#include "cordon/hostfs/host_files.hpp"
#include "cordon/policy/defaults.hpp"
#include "cordon/policy/environment.hpp"
#include "cordon/policy/mount_plan.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/trace.hpp"
#include "mount_table.hpp"

namespace cordon::view {

/// Looks at the host's files and gathers the wishes from which the mounts are planned.
class Survey {
 public:
  using Want = policy::PathWish::Want;

  Survey(const policy::Defaults& defaults, const policy::Environment& caller,
         const confine::Identity& identity, hostfs::HostFiles& files);

  const policy::Defaults& defaults() const { return defaults_; }
  const confine::Identity& identity() const { return identity_; }
  /// HOME as the command gets it, and where that leads.
  const std::string& home_name() const { return home_name_; }
  const std::string& home() const { return home_; }
  const std::vector<policy::PathWish>& wishes() const { return wishes_; }

  sys::Trace trace(std::string_view path) { return tracer_.trace(path); }
  /// After cordon itself has changed the host's files.
  void look_again();
  /// A path of the defaults with its "~" or "$VARIABLE" filled in, if that is set and absolute.
  std::optional<std::string> expand(std::string_view pattern) const;
  /// False for a path of the defaults that is plainly missing. Most lie in HOME and most are, so
  /// one look at HOME spares a launch hundreds of calls.
  bool may_exist(std::string_view pattern) const;
  /// Whether the path is "/", the home directory, one of its ancestors or a top of the system.
  bool is_too_wide(const std::string& path) const;

  /// The workspace, or a path that --rw names.
  void add_writable(const std::string& tree);
  bool is_writable(const std::string& path) const;
  const hostfs::HostFiles& files() const { return files_; }

  /// The first link on the way that a sandboxed command could have made.
  const sys::Trace::Link* distrusted_link(const sys::Trace& trace) const;
  /// Whether there is such a wish for the path, or for a directory above it.
  bool is_under(Want want, const std::string& path) const;

  /// From here on, no path leads into a FUSE or network mount unless it holds one of `needed`.
  void avoid_remote_mounts(const std::vector<HostMount>& mounts,
                           const std::vector<std::string>& needed);
  const std::vector<std::string>& remote_mounts() const { return remote_mounts_; }

  void add(policy::PathWish wish) { wishes_.push_back(std::move(wish)); }
  /// Asks for the traced path, and for the links that lead to it. `owned` is as in PathWish.
  void grant(Want want, const sys::Trace& trace, bool owned);
  void show_links(const sys::Trace& trace);
  /// Shows a path read-only by default. Returns where it leads, unless it is missing or a sandboxed
  /// command could have chosen that.
  std::optional<std::string> show(std::string_view path);
  /// Hides or protects a path if it exists, and keeps the links that lead to it as they are.
  void restrict(Want want, std::string_view path);

 private:
  void mark_barriers(const std::string& path);

  const policy::Defaults& defaults_;
  const policy::Environment& caller_;
  confine::Identity identity_;
  hostfs::HostFiles& files_;
  sys::Tracer tracer_;
  std::string home_name_;
  std::string home_;
  std::optional<std::vector<sys::DirectoryEntry>> home_entries_;  ///< If there are few.
  std::vector<std::string> writable_;
  std::vector<std::string> remote_mounts_;
  std::vector<policy::PathWish> wishes_;
};

}  // namespace cordon::view
