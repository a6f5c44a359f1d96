#include "git_after_run.hpp"

#include <dirent.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "cordon/git/config.hpp"
#include "cordon/git/config_changes.hpp"
#include "cordon/git/index.hpp"
#include "cordon/git/repository.hpp"
#include "cordon/hostfs/output_file.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/view/root_builder.hpp"
#include "inside.hpp"

namespace cordon::view {
namespace {

using policy::is_within;
using policy::join;
using policy::parent_of;

constexpr std::size_t kMaxConfigBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxIndexBytes = std::size_t{64} << 20;
constexpr std::size_t kMaxHooks = 256;

/// The command may have put a link or a FIFO in the file's place.
std::optional<std::string> read_plain(int directory, const std::string& path,
                                      std::size_t limit = kMaxConfigBytes) {
  const sys::Fd file = sys::open_at(directory, path, O_RDONLY | O_NONBLOCK, RESOLVE_NO_SYMLINKS);
  struct stat status = {};
  if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return sys::read_all(file.get(), limit);
}

bool was_written(const View& view, const std::string& path) {
  const sys::Trace found = local_tracer(view.scope.remote_mounts).trace(path);
  return found.error == 0 && changed_since(found.status, view.planned_at);
}

/// The same for what the command has at `path`, which may be a draft's copy. That was made after
/// the plan, with the original's time of modification.
bool was_written_inside(const View& view, const std::string& path) {
  const policy::Mount& holder = holder_of(view.plan, path);
  if (holder.kind != policy::Mount::Kind::kHost || holder.source == holder.path)
    return was_written(view, path);
  const sys::Fd copy = sys::open_at(AT_FDCWD, holder.source + path.substr(holder.path.size()),
                                    O_PATH, RESOLVE_NO_SYMLINKS);
  struct stat status = {};
  if (!copy || ::fstat(copy.get(), &status) != 0) return false;
  status.st_ctim = status.st_mtim;
  return changed_since(status, view.planned_at);
}

bool is_commands(const View& view, const std::string& path) {
  const std::string real = local_tracer(view.scope.remote_mounts).trace(path).path;
  return std::ranges::any_of(view.scope.trees,
                             [&](const auto& tree) { return is_within(real, tree); });
}

/// As it would be typed after --rw, which starts from the workspace.
std::string short_name(const View& view, const std::string& path) {
  return path.starts_with(view.workspace + '/') ? path.substr(view.workspace.size() + 1) : path;
}

/// A worktree that the user added meanwhile, elsewhere, has a `.git` file that the command couldn't
/// have written.
bool is_confirmed_from_outside(const View& view, const std::string& record) {
  sys::Tracer tracer = local_tracer(view.scope.remote_mounts);
  const auto checkout = git::claimed_checkout(tracer, record);
  return checkout && !is_commands(view, *checkout) &&
         git::follow_pointer(tracer, join(*checkout, ".git"), git::kPointerPrefix) == record;
}

bool mark_unverified(const std::string& record) {
  const sys::Fd directory = sys::open_at(AT_FDCWD, record, O_RDONLY, RESOLVE_NO_SYMLINKS);
  struct stat status = {};
  if (!directory || ::fstat(directory.get(), &status) != 0) return false;
  ::fchmod(directory.get(), status.st_mode | S_IWUSR);
  const std::string name(git::kUnverifiedMark);
  return sys::open_at(directory.get(), name, O_WRONLY | O_CREAT | O_EXCL, 0, 0644) ||
         errno == EEXIST;
}

void mark_new_records(const View& view, const ProtectedPaths& now, Changes& changes) {
  for (const std::string& record : now.records) {
    if (view.protected_paths.records.contains(record) || is_confirmed_from_outside(view, record) ||
        mark_unverified(record)) {
      continue;
    }
    changes.gaps.push_back("cannot mark " + record + " as the command's (" +
                           sys::error_text(errno) + "), so later runs will believe it; check it");
  }
}

/// Returns the keys that were dropped. Throws SetupError.
std::vector<std::string> take_over(const std::string& path, const std::string& given,
                                   const std::string& left) {
  git::Merged merged = git::merge_changes(given, left, given);
  if (merged.text == given) return merged.dropped;
  // git's own lock, so that no change of the host's git is overwritten.
  struct Lock {
    ~Lock() {
      if (file) ::unlink(path.c_str());
    }
    std::string path;
    sys::Fd file;
  } lock{path + ".lock"};
  hostfs::OutputFile(nullptr, path, "git's")
      .update(kMaxConfigBytes, [&](const std::string& current) {
        lock.file = sys::open_at(AT_FDCWD, lock.path, O_WRONLY | O_CREAT | O_EXCL,
                                 RESOLVE_NO_SYMLINKS, 0600);
        if (!lock.file) sys::fail("take " + lock.path);
        merged = git::merge_changes(given, left, current);
        return merged.text;
      });
  return merged.dropped;
}

void settle_config(const View& view, const ConfigCopy& config, int scratch, Changes& changes) {
  const std::string& given = view.git.files.at(config.copy);
  const std::optional<std::string> left =
      read_plain(scratch, scratch_path(view.plan, config.copy).value_or(""));
  if (left == given) return;
  const std::string name = short_name(view, config.path);
  try {
    if (!left) throw sys::SetupError("read the command's copy", "it is gone, or larger than 1 MiB");
    const std::vector<std::string> dropped = take_over(config.path, given, *left);
    if (dropped.empty()) return;
    changes.lost.push_back(
        "the change to git's " + dropped.front().substr(0, 100) +
        (dropped.size() > 1 ? " and " + std::to_string(dropped.size() - 1) + " more" : "") +
        " wasn't kept; repeat that command outside, or add --rw " + name);
  } catch (const sys::SetupError& error) {
    changes.lost.push_back("the command's changes to " + name + " weren't kept: " + error.what());
  }
}

/// Whether all that lies in `written`, in the scratch file system, is the same on the host.
bool is_on_host(int scratch, const std::string& written, const std::string& host, int depth = 0) {
  const sys::Fd directory = sys::open_at(scratch, written, O_PATH, RESOLVE_NO_SYMLINKS);
  const auto entries = sys::list_directory(".", kMaxHooks, directory.get());
  if (!entries || entries->size() == kMaxHooks || depth > 2) return false;
  return std::ranges::all_of(*entries, [&](const sys::DirectoryEntry& entry) {
    const std::string there = join(host, entry.name);
    if (entry.type == DT_DIR)
      return is_on_host(scratch, join(written, entry.name), there, depth + 1);
    if (entry.type == DT_LNK)
      return sys::read_link(entry.name, directory.get()) == sys::read_link(there);
    const auto text = read_plain(directory.get(), entry.name);
    return text && text == read_plain(AT_FDCWD, there);
  });
}

void find_failed_checkouts(const View& view, Changes& changes) {
  sys::Tracer tracer = local_tracer(view.scope.remote_mounts);
  for (const std::string& tree : view.scope.trees) {
    const std::string entry = join(tree, ".git");
    const std::string file =
        join(git::follow_pointer(tracer, entry, git::kPointerPrefix).value_or(entry), "index");
    if (!was_written(view, file)) continue;
    std::optional<std::string> index;
    for (const std::string& path : view.protected_paths.paths) {
      if (!path.starts_with(tree + '/') || is_within(path, entry)) continue;
      if (!index) index = read_plain(AT_FDCWD, file, kMaxIndexBytes).value_or("");
      if (!git::has_unwritten_entry(*index, path.substr(tree.size() + 1))) continue;
      const std::string name = short_name(view, path);
      changes.notes.push_back("git couldn't update " + name +
                              ", which is protected; review its change and run `git restore " +
                              name + "` outside, or add --rw " + name);
    }
  }
}

}  // namespace

bool is_inert(const View& view, const ProtectedPaths& now, const std::string& path) {
  const std::string_view name = policy::name_of(path);
  const std::string git = parent_of(path);
  sys::Tracer tracer = local_tracer(view.scope.remote_mounts);
  if (!tracer.trace(path).links.empty()) return false;
  const auto is_plain_worktree = [&](const std::string& record) {
    return now.records.contains(record) && policy::name_of(parent_of(record)) == "worktrees" &&
           read_plain(AT_FDCWD, join(record, "commondir")) == "../..\n" &&
           tracer.trace(join(record, "config.worktree")).error == ENOENT;
  };
  if (name == git::kUnverifiedMark || is_plain_worktree(path)) return true;
  if (name == "gitdir" || name == "commondir") return is_plain_worktree(git);
  if (name == ".git") {
    // What that directory holds is judged on its own.
    const auto target = git::follow_pointer(tracer, path, git::kPointerPrefix);
    return target && now.records.contains(*target);
  }
  if (!now.git_directories.contains(git)) return false;
  if (name == "hooks") {
    const auto entries = sys::list_directory(path, kMaxHooks);
    return entries && entries->size() < kMaxHooks &&
           std::ranges::all_of(
               *entries, [](const auto& entry) { return entry.name.ends_with(".sample"); });
  }
  const auto text = name == "config" ? read_plain(AT_FDCWD, path) : std::nullopt;
  return text && git::is_inert_config(*text, [&](const std::string& value) {
           return is_commands(view, git::config_path(value, git, "~"));
         });
}

void settle_git(const View& view, const ProtectedPaths& now, int scratch, Changes& changes) {
  mark_new_records(view, now, changes);
  for (const ConfigCopy& config : view.git.config_copies)
    settle_config(view, config, scratch, changes);
  for (const std::string& path : view.git.discarded) {
    const std::optional<std::string> written = scratch_path(view.plan, path);
    if (!written || is_on_host(scratch, *written, path)) continue;
    changes.lost.push_back(
        "changes to " + short_name(view, path) +
        " held only for this run, since git runs its hooks; install them outside, or add --rw " +
        short_name(view, path));
  }
  find_failed_checkouts(view, changes);

  const auto has_new_commit = [&](const std::string& git) {
    return was_written_inside(view, join(git, "COMMIT_EDITMSG")) ||
           was_written_inside(view, join(git, "ORIG_HEAD")) ||
           was_written_inside(view, join(git, "refs/tags"));
  };
  if (!view.git.commit_notes.empty() && (std::ranges::any_of(now.git_directories, has_new_commit) ||
                                         has_new_commit(join(view.workspace, ".git")))) {
    for (const std::string& line : view.git.commit_notes) changes.notes.push_back(line);
  }
}

}  // namespace cordon::view
