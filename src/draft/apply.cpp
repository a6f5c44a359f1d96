#include "apply.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ranges>
#include <set>
#include <utility>

#include "content.hpp"
#include "cordon/sys/error.hpp"
#include "git_files.hpp"

namespace cordon::draft {
namespace {

/// Past this many, flushing the whole file system is quicker.
constexpr std::size_t kMaxFlushedSingly = 64;

using Paths = std::set<std::pair<const Part*, std::string>>;

void flush(const Paths& paths) {
  const Part* flushed = nullptr;
  for (const auto& [part, path] : paths) {
    const bool singly = paths.size() <= kMaxFlushedSingly;
    if (!singly && std::exchange(flushed, part) == part) continue;
    const sys::Fd file = part->host.open(singly ? path : "", O_RDONLY | O_NONBLOCK);
    if (file && (singly ? ::fsync(file.get()) : ::syncfs(file.get())) != 0 && errno != EINVAL)
      sys::fail("write " + part->host.path_of(singly ? path : ""));
  }
}

class Applier {
 public:
  Applier(Draft& draft, std::vector<Item>& items) : draft_(draft) {
    for (Item& item : items) steps_.push_back({&item, item.in_host});
  }

  bool run() {
    name_staged_files();
    stage();
    if (!std::ranges::all_of(steps_, is_as_seen)) return false;
    if (!clear_the_way() || !make_directories() || !move_into_place() || !remove_the_rest())
      return false;
    flush(touched_);
    return true;
  }

 private:
  struct Step {
    const Tree& host() const { return item->part->host; }
    const std::string& path() const { return item->path(); }

    Item* item;
    Status seen;         ///< On the host.
    std::string staged;  ///< The spare name of a new file or link.
  };

  /// Beside its place if that exists yet, and so on the same file system.
  void name_staged_files() {
    const std::string prefix = ".cordon-apply-" + std::to_string(::arc4random()) + '-';
    std::vector<std::string> paths;
    for (Step& step : steps_) {
      if (step.item->after() != Kind::kFile && step.item->after() != Kind::kLink) continue;
      std::string directory = directory_of(step.path());
      while (!directory.empty() && step.host().status(directory).kind != Kind::kDirectory)
        directory = directory_of(directory);
      step.staged = beneath(directory, prefix + std::to_string(paths.size()));
      paths.push_back(step.host().path_of(step.staged));
      arriving_.push_back(&step);
    }
    if (!paths.empty()) draft_.note_staged(paths);
  }

  void stage() {
    // What the user built meanwhile must look older than a source that is replaced only now.
    std::ranges::sort(arriving_, {},
                      [](const Step* step) { return step->item->pending->now.stamp.modified; });
    std::uint64_t time = time_now();
    Paths written;
    for (const Step* step : arriving_) {
      const Part& part = *step->item->part;
      const std::string shown = part.host.path_of(step->path());
      const bool replaces = step->seen.kind == step->item->after();
      Status like = step->item->pending->now;
      if (replaces && !part.is_in_git(step->path())) set_modified(like, time++);
      if (::geteuid() != 0)
        like.whole.st_gid = replaces ? step->seen.whole.st_gid : static_cast<gid_t>(-1);
      const Place place = part.host.place(step->staged);
      if (!place.directory) sys::fail("write " + shown);
      if (!copy_entry(part.copy, step->path(), like, place, shown))
        sys::fail("read " + part.copy.path_of(step->path()));
      if (like.kind == Kind::kFile) written.emplace(&part, step->staged);
    }
    flush(written);
  }

  /// An editor may save at any moment, so this comes right before each change too.
  static bool is_as_seen(Step& step) {
    const Status now = step.host().status(step.path());
    const Status& seen = step.seen;
    if (now.kind == seen.kind && (now.kind == Kind::kDirectory || now.stamp == seen.stamp))
      return true;
    check_for_conflict(*step.item);
    step.seen = step.item->in_host;
    return step.item->conflict == Conflict::kNone;
  }

  bool remove(Step& step) {
    if (!is_as_seen(step)) return false;
    if (!step.host().remove(step.path(), step.seen.kind) &&
        !(errno == ENOTEMPTY && step.item->may_stay())) {
      if (errno != ENOTEMPTY) sys::fail("remove " + step.host().path_of(step.path()));
      step.item->conflict = Conflict::kHoldsMore;
      return false;
    }
    step.seen = {};
    if (step.item->after() == Kind::kAbsent) step.item->part->manifest.erase(step.path());
    touched_.emplace(step.item->part, directory_of(step.path()));
    return true;
  }

  /// A rename can't put a file in a directory's place, nor mkdir a directory in a file's.
  bool clear_the_way() {
    Paths doomed;
    for (const Step& step : steps_) {
      const Kind now = step.seen.kind;
      const Kind wanted = step.item->after();
      const bool is_in_the_way = now != Kind::kAbsent && wanted != Kind::kAbsent &&
                                 (now == Kind::kDirectory) != (wanted == Kind::kDirectory);
      if (is_in_the_way || (wanted == Kind::kAbsent &&
                            doomed.contains({step.item->part, directory_of(step.path())})))
        doomed.emplace(step.item->part, step.path());
    }
    return std::ranges::all_of(std::views::reverse(steps_), [&](Step& step) {
      return !doomed.contains({step.item->part, step.path()}) || remove(step);
    });
  }

  bool make_directories() {
    for (Step& step : steps_) {
      if (step.item->after() != Kind::kAbsent)
        restore(*step.item->part, step.host(), directory_of(step.path()));
      if (step.item->after() != Kind::kDirectory) continue;
      if (!is_as_seen(step)) return false;
      const Status& wanted = step.item->pending->now;
      const bool exists = step.seen.kind == Kind::kDirectory;
      if (exists ? !step.host().set_directory_mode(step.path(), wanted.mode)
                 : !step.host().make_directory(step.path(), wanted)) {
        sys::fail("write " + step.host().path_of(step.path()));
      }
      step.item->part->manifest.set(step.path(), {.kind = Kind::kDirectory, .mode = wanted.mode});
      touched_.emplace(step.item->part, directory_of(step.path()));
    }
    return true;
  }

  /// A repository stays sound throughout if its objects arrive first, and what names them last.
  static int turn_of(const Step* step) {
    if (!step->item->part->is_in_git(step->path())) return 1;
    return ('/' + step->path()).find("/objects/") != std::string::npos ? 0 : 2;
  }

  bool move_into_place() {
    std::ranges::sort(arriving_, {}, turn_of);
    for (Step* step : arriving_) {
      Part& part = *step->item->part;
      const Status written = part.host.status(step->staged);
      const Place from = part.host.place(step->staged);
      const Place to = part.host.place(step->path());
      if (!is_as_seen(*step)) return false;
      if (!from.directory || !to.directory || despite_modes([&] {
                                                return ::renameat(from.fd(), from.name.c_str(),
                                                                  to.fd(), to.name.c_str());
                                              }) != 0) {
        sys::fail("write " + part.host.path_of(step->path()));
      }
      Status arrived = part.host.status(step->path());
      if (arrived.stamp.modified != written.stamp.modified) arrived.stamp = {};
      part.manifest.set(step->path(), part.agreed(step->path(), arrived, step->item->pending->now));
      touched_.emplace(&part, directory_of(step->path()));
    }
    return true;
  }

  bool remove_the_rest() {
    return std::ranges::all_of(std::views::reverse(steps_), [&](Step& step) {
      return step.item->after() != Kind::kAbsent || remove(step);
    });
  }

  Draft& draft_;
  std::vector<Step> steps_;
  std::vector<Step*> arriving_;
  Paths touched_;  ///< Directories.
};

}  // namespace

bool carry_out(Draft& draft, std::vector<Item>& items) {
  ::umask(0);
  try {
    const bool finished = Applier(draft, items).run();
    draft.remove_staged();
    return finished;
  } catch (const sys::SetupError& error) {
    draft.remove_staged();
    throw sys::SetupError(error.step(), error.cause(),
                          "the draft is intact: mend that, and apply it again");
  }
}

}  // namespace cordon::draft
