#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cordon/state/directory.hpp"
#include "manifest.hpp"
#include "scan.hpp"
#include "tree.hpp"

namespace cordon::draft {

/// A path that the command changed.
struct Pending {
  std::string path;
  Entry base;
  Status now;
  bool is_too_deep = false;  ///< A directory whose content wasn't looked at.
};

/// One of the host's trees with the draft's copy of it: the workspace, or the git directory outside
/// a linked worktree. Everything here throws SetupError.
class Part {
 public:
  /// Makes the copy's directory if it is missing.
  Part(const state::Directory& draft, std::string name, std::string host_path);

  bool is_git_directory() const { return name_ == kGit; }
  bool is_in_git(const std::string& path) const;
  std::uint64_t digest(const Tree& tree, const std::string& path, const Status& status) const;
  /// For a path on which both trees agree.
  Entry agreed(const std::string& path, const Status& in_host, const Status& in_copy) const;

  /// Finds the changes in the list that save() left, or else by looking at the whole copy.
  void recall_changes();
  /// Loads the manifest too, so that the part can be changed and saved. The draft must be locked.
  void load();
  /// Whether the host still has what the command started from, or something that doesn't count.
  bool host_is_unchanged(const Pending& change, const Status& in_host) const;

  /// Call before the copy changes: until the next save(), the list of changes can't be believed.
  void forget_changes() const;
  void save_manifest() { manifest.save(draft_, name_ + ".manifest"); }
  void save();
  /// Whether there has ever been a whole copy.
  bool has_manifest() const;
  /// Whether either tree has the path, or had it. An apply that was cut short may have removed it.
  bool knows(const std::string& path) const;
  const state::Directory& draft() const { return draft_; }

  static constexpr const char* kFiles = "files";
  static constexpr const char* kGit = "git";

  Tree host;
  Tree copy;
  Manifest manifest;
  std::vector<Pending> changes;  ///< Sorted by path.
  std::set<std::string> closed;  ///< Directories of the copy whose changes are missing.

 private:
  void scan_copy();
  void look_again(const Manifest& listed);
  void judge(const std::string& path, const Status& now);
  bool is_gits_scratch(const std::string& path) const;

  const state::Directory& draft_;
  std::string name_;
};

}  // namespace cordon::draft
