#include "cordon/view/after_run.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "cordon/policy/path.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/view/kept_home.hpp"
#include "cordon/view/root_builder.hpp"
#include "git_after_run.hpp"
#include "inside.hpp"

namespace cordon::view {
namespace {

using policy::is_within;
using policy::join;

constexpr std::size_t kMaxEntriesBeside = 1000;
constexpr std::size_t kMaxNamesSaid = 3;

/// A search that is cut short finds other files each time, old ones among them.
bool is_older_than(const std::string& path, timespec time, int base = AT_FDCWD) {
  struct stat status = {};
  return ::fstatat(base, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         !changed_since(status, time);
}

void find_replaced(const View& view, Changes& changes) {
  for (const auto& [path, id, writable] : view.mounted_files) {
    struct stat status = {};
    const bool exists = ::lstat(path.c_str(), &status) == 0;
    if (exists && id == std::pair(status.st_dev, status.st_ino)) continue;
    if (writable) {
      changes.lost.push_back(path +
                             " was replaced or removed from outside during the run, so the "
                             "command's later writes to it are lost; share its directory instead");
    } else if (exists) {
      changes.gaps.push_back(path +
                             " was replaced from outside during the run, and the new file wasn't "
                             "protected or hidden; check it");
    }
  }
}

/// The directory around the workspace is the sandbox's own, and vanishes or stays in its home.
void find_discarded(const View& view, int scratch, Changes& changes) {
  const policy::Mount& own = holder_of(view.plan, view.workspace);
  if (own.kind != policy::Mount::Kind::kHost || !own.writable) return;
  const std::string parent = policy::parent_of(view.workspace);
  const policy::Mount& holder = holder_of(view.plan, parent);
  const bool is_in_home = is_kept(holder);
  const std::optional<std::string> place = is_in_home
                                               ? holder.source + parent.substr(holder.path.size())
                                               : scratch_path(view.plan, parent);
  if (!place) return;
  const sys::Fd directory = sys::open_at(scratch, *place, O_PATH, RESOLVE_NO_SYMLINKS);

  // Programs leave their own files in these, and nobody misses them.
  const bool is_temporary = parent == "/tmp" || parent == "/var/tmp";
  const bool is_home = parent == view.real_home;

  std::vector<std::string> names;
  const auto entries = sys::list_directory(".", kMaxEntriesBeside, directory.get());
  for (const auto& entry : entries.value_or(std::vector<sys::DirectoryEntry>{})) {
    const std::string path = join(parent, entry.name);
    const auto leads_there = [&](const policy::Mount& mount) {
      return is_within(mount.path, path);
    };
    if (std::ranges::any_of(view.plan, leads_there)) continue;
    const auto generated = view.files.lower_bound(path);
    if (generated != view.files.end() && is_within(generated->first, path)) continue;
    if (is_home && (entry.name.starts_with('.') || entry.name == "go")) continue;
    if (is_in_home && is_older_than(entry.name, view.planned_at, directory.get())) continue;
    if (is_temporary &&
        !sys::open_at(directory.get(), entry.name + "/.git", O_PATH, RESOLVE_NO_SYMLINKS))
      continue;
    names.push_back(entry.name);
  }
  if (names.empty()) return;

  std::ranges::sort(names);
  std::string line = "files beside the workspace " +
                     (is_in_home ? "are in the home " + view.kept_home->name() + ", not in yours:"
                                 : "were discarded:");
  for (std::size_t i = 0; i < std::min(names.size(), kMaxNamesSaid); ++i) {
    line += (i == 0 ? " ../" : ", ../") + names[i].substr(0, 64);
  }
  if (names.size() > kMaxNamesSaid) line += " and more";
  if (is_in_home) return changes.notes.push_back(line + "; to share a directory, add --rw");
  changes.lost.push_back(line + "; to keep a directory, make it first and add --rw");
}

}  // namespace

Changes find_changes(const View& view, const policy::Defaults& defaults, int scratch) {
  Changes changes;
  const ProtectedPaths now = find_protected_paths(defaults, view.scope);
  changes.gaps = now.gaps;
  const bool cut_short = !now.gaps.empty() || !view.protected_paths.gaps.empty();
  for (const std::string& path : now.paths) {
    if (view.protected_paths.paths.contains(path) || is_inert(view, now, path)) continue;
    const sys::Trace found = local_tracer(view.scope.remote_mounts).trace(path);
    if (found.is_closed_by_owner()) {
      changes.gaps.push_back("cannot search " + found.path +
                             " for planted hooks and settings: it was closed during the run; run "
                             "chmod u+rx on it, and check it");
    } else if (!cut_short || found.error == EREMOTE || !is_older_than(path, view.planned_at)) {
      changes.planted.push_back(path);
    }
  }
  settle_git(view, now, scratch, changes);
  find_replaced(view, changes);
  find_discarded(view, scratch, changes);
  return changes;
}

}  // namespace cordon::view
