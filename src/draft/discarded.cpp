// The changes of a run with --workspace discard, from the upper directory of its overlay.

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/xattr.h>

#include <set>
#include <utility>

#include "cordon/draft/session.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/view/root_builder.hpp"
#include "scan.hpp"
#include "wording.hpp"

namespace cordon::draft {
namespace {

class UpperWalk {
 public:
  UpperWalk(const Tree& upper, const Tree& host, std::string prefix, std::vector<Change>& changes)
      : upper_(upper), host_(host), prefix_(std::move(prefix)), changes_(changes) {}

  /// `is_opaque`: nothing of the host's shows through the upper directory, if there is one.
  void visit(const std::string& directory, bool is_opaque, std::size_t depth) {
    if (depth > kMaxDepth || directory.size() > kMaxDirectoryLength) return;
    std::set<std::string> names;
    const auto add_names = [&](const Tree& tree, const sys::Fd& opened) {
      if (!opened) return;
      for (std::string& name : names_in(opened.get(), tree.path())) names.insert(std::move(name));
    };
    const sys::Fd upper = upper_.open(directory, O_RDONLY | O_DIRECTORY);
    if (!upper && !is_missing()) return;
    // The mark of a directory that was removed and made again.
    char mark = 0;
    is_opaque = is_opaque || !upper ||
                (::fgetxattr(upper.get(), "user.overlay.opaque", &mark, 1) == 1 && mark == 'y');
    add_names(upper_, upper);
    if (is_opaque) add_names(host_, host_.open(directory, O_RDONLY | O_DIRECTORY));
    for (const std::string& name : names) compare(beneath(directory, name), is_opaque, depth);
  }

 private:
  void compare(const std::string& path, bool is_opaque, std::size_t depth) {
    Status after = upper_.status(path);
    // A deletion is a device with the number 0.
    if (S_ISCHR(after.whole.st_mode) && after.whole.st_rdev == 0) after = {};
    const Status before = host_.status(path);
    if (before.kind == Kind::kUnreadable) return;
    const std::size_t place = changes_.size();
    if (before.kind == Kind::kDirectory || after.kind == Kind::kDirectory)
      visit(path, is_opaque, depth + 1);
    const bool is_implied =
        (before.kind == Kind::kAbsent || after.kind == Kind::kAbsent) && changes_.size() > place;
    // Opening a file for writing brings it up, whether or not it then changes.
    if (is_implied || is_same(host_, before, upper_, after, path)) return;
    changes_.push_back({.path = prefix_ + path, .before = before.kind, .after = after.kind});
  }

  const Tree& upper_;
  const Tree& host_;
  std::string prefix_;
  std::vector<Change>& changes_;
};

}  // namespace

ChangeList discarded_changes(const policy::FilePolicy& files, const policy::MountPlan& plan,
                             int scratch) {
  std::vector<Change> changes;
  for (const policy::Mount& mount : plan) {
    const bool is_workspace = mount.path == files.directory;
    if (mount.kind != policy::Mount::Kind::kDiscard ||
        (!is_workspace && mount.path != files.repository)) {
      continue;
    }
    const std::string name = view::scratch_path(plan, mount.path).value_or("");
    const Tree upper(sys::open_at(scratch, name, O_PATH, RESOLVE_NO_SYMLINKS), mount.path);
    const Tree host(mount.path);
    const bool is_copy = static_cast<bool>(sys::open_at(scratch, name + view::kCopyMark, O_PATH));
    UpperWalk(upper, host, is_workspace ? "" : mount.path + '/', changes).visit("", is_copy, 0);
  }
  return bounded_list("", std::move(changes));
}

}  // namespace cordon::draft
