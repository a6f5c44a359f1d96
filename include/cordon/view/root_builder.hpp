#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <optional>
#include "cordon/sys/fd.hpp"
#include "cordon/view/generated_files.hpp"
#include "cordon/view/mount_calls.hpp"
#include "cordon/view/view.hpp"

namespace cordon::view {

/// Where the scratch file system keeps what is written to `path`, if it does.
std::optional<std::string> scratch_path(const policy::MountPlan& plan, const std::string& path);

/// Added to that name of a discarded tree, this names a file if the tree is a copy, not an overlay.
inline constexpr const char* kCopyMark = ".copy";

/// Carries out a view's mount plan, in init's own mount namespace. Call the methods in order.
class RootBuilder {
 public:
  /// `trees` holds the id-mapped trees by their index in the plan, or is empty.
  RootBuilder(const View& view, std::vector<sys::Fd> trees);

  /// Takes copies of the host's trees, while this process still has the caller's ids.
  void open_host_trees();
  /// Mounts the one tmpfs behind everything that is the sandbox's own.
  void make_scratch(std::uint64_t size);
  /// An empty directory that stays so, to be the gateway's root.
  sys::Fd empty_directory();
  void assemble(const GeneratedFiles& files);
  /// Shows /run/cordon/blocked read-only, and returns it open for writing. Nothing if a grant shows
  /// the host's files there.
  sys::Fd add_refusals_file();
  /// Shows the cgroup that this process is in, so that runtimes can size themselves.
  void mount_cgroup();
  /// Makes the assembled tree the root, and lets go of the host's.
  void pivot();

  sys::Fd take_scratch() { return std::move(scratch_); }

 private:
  struct OpenDirectory {
    std::string path;
    sys::Fd fd;
    bool to_seal = false;  ///< Read-only once the mount points in it have been made.
    bool is_kept = false;  ///< Another sandbox may be renaming what lies in it.
  };

  sys::Fd make_tree(const policy::Mount& mount, std::size_t index, const Place& place);
  sys::Fd make_discarded(const policy::Mount& mount, std::size_t index);
  void add_git_files();
  void place(const policy::Mount& mount, std::size_t index);
  void mount_at(const Place& point, const policy::Mount& mount, std::size_t index);
  sys::Fd find(const std::string& path) const;
  sys::Fd find_point(const std::string& path);
  void mount_link(const std::string& target, const Place& point, const std::string& step);
  Place make_point(const policy::Mount& mount);
  void leave_directory();
  void leave_all_but_ancestors_of(const std::string& path);
  int own_directory(const std::string& path);
  std::string add_to_scratch(mode_t mode, std::string name = {});
  sys::Fd new_scratch_entry(mode_t mode);
  void add_own_file(const std::string& path, const std::string& text);
  void require_no_mounts_in(const std::string& layer, const std::string& step) const;
  void replace_in_etc(const GeneratedFiles& files);
  void restrict(int tree, const policy::Mount& mount);

  const View& view_;
  std::vector<sys::Fd> trees_;
  sys::Fd scratch_;
  sys::Fd root_;
  std::vector<OpenDirectory> trail_;  ///< From the root to the entry in hand.
  unsigned scratch_entries_ = 0;
};

}  // namespace cordon::view
