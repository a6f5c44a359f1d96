#include "unmapped_ids.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "cordon/policy/path.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::view {
namespace {

struct Budget {
  std::size_t others;  ///< Entries that turn out to need nothing.
  off_t bytes;         ///< Of those that are found.
};

constexpr Budget kBeforeLaunch = {2'000, off_t{256} << 20};
constexpr Budget kAfterFailure = {200'000, off_t{1} << 50};

struct Search {
  std::set<std::string> found;
  bool cut_short = false;
};

/// What an overlay can't take over when the command changes it: whatever the command may write, but
/// has another owner or group than `ids`. Breadth first.
Search find_unmapped(const View& view, const std::string& top, policy::UserIds ids, Budget budget) {
  Search search;
  for (std::deque<std::string> queue = {top}; !queue.empty(); queue.pop_front()) {
    const sys::Fd directory = sys::open_at(AT_FDCWD, queue.front(), O_PATH | O_NOFOLLOW);
    const auto entries = sys::list_directory(".", kAfterFailure.others, directory.get());
    for (const auto& entry : entries.value_or(std::vector<sys::DirectoryEntry>{})) {
      const std::string path = policy::join(queue.front(), entry.name);
      struct stat status = {};
      if (std::ranges::count(view.scope.remote_mounts, path) > 0 ||
          ::fstatat(directory.get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
        continue;
      }
      if (S_ISDIR(status.st_mode)) queue.push_back(path);
      const bool is_own = status.st_uid == ids.uid;
      const bool mapped = is_own && status.st_gid == ids.gid;
      const bool writable = is_own || (status.st_mode & S_IWOTH) != 0 ||
                            ((status.st_mode & S_IWGRP) != 0 && ::group_member(status.st_gid) != 0);
      const bool wanted = !mapped && writable;
      if (wanted) budget.bytes -= status.st_size + status.st_blksize;
      search.cut_short = wanted ? budget.bytes < 0 : --budget.others == 0;
      if (search.cut_short) return search;
      if (wanted) search.found.insert(path);
    }
  }
  return search;
}

/// These keep a file's group where they can, and say nothing where they can't.
void warn_of_copies(Survey& survey, View& view) {
  constexpr std::string_view kCopiers[] = {"cp", "rsync", "tar"};
  if (survey.identity().switches_ids() || view.scope.trees.empty() ||
      std::ranges::find_first_of(view.command_words, kCopiers) == view.command_words.end()) {
    return;
  }
  const policy::UserIds ids = survey.identity().host;
  for (const std::string& path :
       find_unmapped(view, view.scope.trees[0], ids, kBeforeLaunch).found) {
    const gid_t group = survey.trace(path).status.st_gid;
    if (group == ids.gid || ::group_member(group) == 0) continue;
    return view.notes.push_back("the group of " + path +
                                " doesn't exist inside, so a copy gets your primary group; to keep "
                                "it, copy outside");
  }
}

}  // namespace

void cope_with_unmapped_ids(const ViewRequest& request, Survey& survey, View& view) {
  // fakeroot tries the real chown as well, and forgives EPERM but not EINVAL.
  const bool names_fakeroot = std::ranges::count(view.command_words, "fakeroot") > 0;
  if (names_fakeroot ||
      (!request.policy.env.pass_all && survey.trace("/usr/bin/fakeroot-sysv").error == 0)) {
    view.variables["FAKEROOTDONTTRYCHOWN"] = "1";
  }
  if (!names_fakeroot) {
    view.caveats.push_back(
        {"only your own user and primary group exist inside, so giving a file "
         "to another fails with \"Invalid argument\"; do that outside",
         "chgrp\nchown\nsetfacl\nsg\nnewgrp", carry::Caveat::Needs::kFailure});
  }

  warn_of_copies(survey, view);

  const confine::Identity& identity = survey.identity();
  for (const policy::Mount& mount : view.plan) {
    if (mount.kind != policy::Mount::Kind::kDiscard) continue;
    const struct stat top = survey.trace(mount.path).status;
    const bool follows_owner = identity.switches_ids() && !request.policy.user;
    const policy::UserIds ids =
        follows_owner ? policy::UserIds{top.st_uid, top.st_gid} : identity.host;
    Search search = find_unmapped(view, mount.path, ids, kBeforeLaunch);
    view.unmapped.merge(search.found);
    if (search.cut_short) view.partly_searched.emplace_back(mount.path, ids);
  }
}

std::optional<std::string> explain_unmapped_file(const View& view) {
  for (const auto& [top, ids] : view.partly_searched) {
    for (const std::string& path : find_unmapped(view, top, ids, kAfterFailure).found) {
      if (view.unmapped.contains(path)) continue;
      return (top == view.workspace ? "--workspace discard" : "--discard") +
             (" can't change " + path) +
             " (\"Value too large for defined data type\"): it has another user or group; give it "
             "your own with chown";
    }
  }
  return std::nullopt;
}

}  // namespace cordon::view
