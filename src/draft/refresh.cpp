#include "refresh.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <optional>
#include <ranges>

#include "content.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/state/remove_tree.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/message.hpp"
#include "cordon/sys/parallel.hpp"
#include "git_files.hpp"
#include "wording.hpp"

namespace cordon::draft {
namespace {

constexpr std::size_t kManyFiles = 20'000;
constexpr std::uint64_t kManyBytes = std::uint64_t{512} << 20;
/// In the draft's directory. A file is whole before it takes its place in the copy.
constexpr const char* kIncoming = "incoming";

class Refresh {
 public:
  explicit Refresh(Part& part) : part_(part), is_first_(!part.has_manifest()) {}

  std::vector<std::string> run(const std::set<std::string>& mount_points, bool announces) {
    if (is_first_) empty_copy();
    copy_top();
    Scan found = scan(part_.host, part_.manifest, &Entry::host, mount_points);
    left_out_ = std::move(found.closed);
    left_out_.merge(found.too_deep);
    choose(found.differences);
    if (announces) announce();
    try {
      remove_old();
      make_directories();
      copy_files();
    } catch (const sys::SetupError& error) {
      if (is_first_) empty_copy();
      if (!is_first_) part_.save_manifest();
      if (error.error_number() != ENOSPC && error.error_number() != EDQUOT) throw;
      throw sys::SetupError("copy " + part_.host.path() + " to " + part_.draft().path,
                            error.cause(),
                            "make room, leave a large directory out with --discard PATH or --hide "
                            "PATH, or set XDG_STATE_HOME");
    }
    part_.save_manifest();
    wait_past(latest_change_);
    if (left_out_.empty()) return {};
    return {"the draft lacks what couldn't be read: " +
            first_of({left_out_.begin(), left_out_.end()})};
  }

 private:
  void empty_copy() const {
    const sys::Fd top = part_.copy.open("", O_RDONLY);
    for (const std::string& name : names_in(top.get(), part_.copy.path())) {
      if (!state::remove_tree(name, top.get())) sys::fail("remove " + part_.copy.path_of(name));
    }
  }

  /// For root, the owner of the top decides how the ids are mapped.
  void copy_top() const {
    const Status top = part_.host.status("");
    const sys::Fd copy = part_.copy.open("", O_RDONLY);
    if (::geteuid() == 0) {
      [[maybe_unused]] const int result = ::fchown(copy.get(), top.whole.st_uid, top.whole.st_gid);
    }
    sys::check(::fchmod(copy.get(), top.mode), "set the mode of " + part_.copy.path());
  }

  void choose(std::vector<Difference>& differences) {
    for (Difference& difference : differences) {
      const std::string& path = difference.path;
      if (std::ranges::binary_search(part_.changes, path, {}, &Pending::path)) continue;
      // The host's git will remove its lock, but not the copy of it.
      if (path.ends_with(".lock") && part_.is_in_git(path)) difference.now = {};
      wanted_.push_back(std::move(difference));
    }
  }

  void announce() const {
    std::uint64_t files = 0;
    std::uint64_t bytes = 0;
    for (const auto& [path, now] : wanted_) {
      if (now.kind != Kind::kFile) continue;
      ++files;
      bytes += now.whole.st_blocks * S_BLKSIZE;
    }
    if (files < kManyFiles && bytes < kManyBytes) return;
    sys::say("copying " + counted(files, "file") + " (" + std::to_string(bytes >> 20) +
             " MiB) to the draft; later runs copy only what has changed");
  }

  void remove_old() {
    for (const auto& [path, now] : std::views::reverse(wanted_)) {
      const Kind old = part_.manifest.at(path).kind;
      if (old == Kind::kAbsent || old == now.kind) continue;
      if (part_.copy.remove(path, old)) {
        part_.manifest.erase(path);
      } else if (errno != ENOTEMPTY) {  // Otherwise it holds a change of the command's.
        sys::fail("remove " + part_.copy.path_of(path));
      }
    }
  }

  void make_directories() {
    for (const auto& [path, now] : wanted_) {
      if (!is_first_ && now.kind != Kind::kAbsent) restore(part_, part_.copy, directory_of(path));
      if (now.kind != Kind::kDirectory) continue;
      const bool exists = part_.manifest.contains(path);
      if ((exists || part_.copy.make_directory(path, now)) &&
          part_.copy.set_directory_mode(path, now.mode)) {
        part_.manifest.set(path, {.kind = Kind::kDirectory, .mode = now.mode});
      } else if (!is_missing()) {  // Otherwise the command has removed its parent.
        sys::fail("make " + part_.copy.path_of(path));
      }
    }
  }

  void copy_files() {
    std::vector<Difference*> files;
    for (Difference& difference : wanted_) {
      const Kind kind = difference.now.kind;
      if (kind == Kind::kAbsent || kind == Kind::kDirectory) continue;
      if (part_.manifest.at(difference.path).kind != Kind::kDirectory) files.push_back(&difference);
    }
    if (files.empty()) return;
    if (!part_.changes.empty()) renew_times(files);
    if (!is_first_) {
      state::remove_tree(kIncoming, part_.draft().fd.get());
      incoming_ = part_.draft().child(kIncoming, true);
    }

    std::vector<std::optional<Entry>> entries(files.size());
    const auto record = [&] {
      for (std::size_t i = 0; i < files.size(); ++i) {
        if (!entries[i]) continue;
        if (entries[i]->kind == Kind::kUnreadable) {
          left_out_.insert(files[i]->path);
        } else {
          part_.manifest.set(files[i]->path, *entries[i]);
          latest_change_ = std::max(latest_change_, entries[i]->copy.changed);
        }
      }
    };
    try {
      sys::in_parallel(files.size(), [&](std::size_t i) { entries[i] = copy_file(*files[i], i); });
    } catch (const sys::SetupError&) {
      record();
      throw;
    }
    record();
    if (is_first_) copy_directory_times();
  }

  /// What the command built meanwhile must look older than a source that arrives only now.
  void renew_times(std::vector<Difference*>& files) const {
    std::ranges::sort(files, {}, [](const auto* file) { return file->now.stamp.modified; });
    std::uint64_t time = time_now();
    for (Difference* file : files) {
      if (part_.manifest.contains(file->path) && !part_.is_in_git(file->path))
        set_modified(file->now, time++);
    }
  }

  /// Nothing if the file has gone, or has no place in the copy.
  std::optional<Entry> copy_file(const Difference& file, std::size_t number) const {
    const auto& [path, now] = file;
    const std::string shown = part_.copy.path_of(path);
    const Place place = part_.copy.place(path);
    if (!place.directory && is_missing()) return std::nullopt;
    if (!place.directory) sys::fail("write " + shown);
    // From then on, a write to the host's file changes the stamp that is recorded here.
    wait_past(now.stamp.changed);
    const Place fresh =
        is_first_ ? Place{} : Place{sys::duplicate(incoming_.fd.get()), std::to_string(number)};
    if (!copy_entry(part_.host, path, now, is_first_ ? place : fresh, shown)) {
      if (is_missing()) return std::nullopt;
      if (errno != EACCES && errno != EPERM) sys::fail("read " + part_.host.path_of(path));
      return Entry{.kind = Kind::kUnreadable};
    }
    if (!is_first_ &&
        ::renameat(fresh.fd(), fresh.name.c_str(), place.fd(), place.name.c_str()) != 0)
      sys::fail("write " + shown);
    return part_.agreed(path, now, part_.copy.status(path));
  }

  void copy_directory_times() const {
    for (const auto& [path, now] : wanted_) {
      if (now.kind != Kind::kDirectory) continue;
      const timespec times[] = {{.tv_nsec = UTIME_OMIT}, now.whole.st_mtim};
      ::futimens(part_.copy.open(path, O_RDONLY | O_DIRECTORY).get(), times);
    }
  }

  Part& part_;
  const bool is_first_;
  std::vector<Difference> wanted_;
  std::set<std::string> left_out_;
  state::Directory incoming_;
  std::uint64_t latest_change_ = 0;
};

}  // namespace

std::vector<std::string> refresh(Part& part, const std::set<std::string>& mount_points,
                                 bool announces) {
  return Refresh(part).run(mount_points, announces);
}

}  // namespace cordon::draft
