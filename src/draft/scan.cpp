#include "scan.hpp"

#include <fcntl.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "cordon/sys/error.hpp"
#include "cordon/sys/parallel.hpp"

namespace cordon::draft {
namespace {

/// What one directory yields.
struct Visit {
  std::vector<Difference> differences;
  std::vector<std::string> subdirectories;
  bool is_closed = false;
};

class Scanner {
 public:
  Scanner(const Tree& tree, const Manifest& manifest, Stamp Entry::* side,
          const std::set<std::string>& mount_points)
      : tree_(tree), manifest_(manifest), side_(side), mount_points_(mount_points) {}

  Scan run() const {
    Scan found;
    std::vector<std::string> level = {""};
    for (std::size_t depth = 0; !level.empty(); ++depth) {
      std::vector<Visit> visits(level.size());
      sys::in_parallel(level.size(), [&](std::size_t i) { visits[i] = visit(level[i]); });
      std::vector<std::string> next;
      for (std::size_t i = 0; i < level.size(); ++i) {
        // Only the main thread can gain the right to pass a mode.
        if (visits[i].is_closed) visits[i] = visit(level[i]);
        if (visits[i].is_closed) found.closed.insert(level[i]);
        std::ranges::move(visits[i].differences, std::back_inserter(found.differences));
        for (std::string& path : visits[i].subdirectories) {
          if (depth == kMaxDepth || path.size() > kMaxDirectoryLength) {
            found.too_deep.insert(std::move(path));
          } else {
            next.push_back(std::move(path));
          }
        }
      }
      level = std::move(next);
    }
    std::ranges::sort(found.differences, {}, &Difference::path);
    return found;
  }

 private:
  Visit visit(const std::string& directory) const {
    // The dot makes the kernel check that the directory may be searched, as well as listed.
    const sys::Fd opened = tree_.open(beneath(directory, "."), O_RDONLY | O_DIRECTORY);
    if (!opened && errno == EACCES) return {.is_closed = true};
    if (!opened && !is_missing()) sys::fail("list " + tree_.path_of(directory));
    std::vector<std::string> names;
    if (opened) names = names_in(opened.get(), tree_.path_of(directory));

    Visit found;
    const Manifest::Listing& known = manifest_.listing(directory);
    auto next = known.begin();
    for (const std::string& name : names) {
      for (; next != known.end() && next->first < name; ++next)
        compare(directory, next->first, next->second, {}, found);
      const Entry entry = next != known.end() && next->first == name ? next++->second : Entry{};
      if (!mount_points_.empty() && mount_points_.contains(beneath(directory, name))) {
        if (entry.kind != Kind::kDirectory)
          found.differences.push_back({beneath(directory, name), mount_point(opened.get())});
      } else {
        compare(directory, name, entry, look_at(opened.get(), directory, name), found);
      }
    }
    for (; next != known.end(); ++next) compare(directory, next->first, next->second, {}, found);
    return found;
  }

  /// It gets its parent's mode and owner, since the server behind it may never answer.
  static Status mount_point(int parent) {
    struct stat status = {};
    sys::check(::fstat(parent, &status), "look at a directory");
    return Status(status);
  }

  Status look_at(int fd, const std::string& directory, const std::string& name) const {
    struct stat status = {};
    if (::fstatat(fd, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return Status(status);
    if (errno != ENOENT) sys::fail("look at " + tree_.path_of(beneath(directory, name)));
    return {};
  }

  void compare(const std::string& directory, const std::string& name, const Entry& entry,
               const Status& now, Visit& found) const {
    const bool is_directory = now.kind == Kind::kDirectory;
    if (is_directory) found.subdirectories.push_back(beneath(directory, name));
    if (now.kind == entry.kind && now.mode == entry.mode &&
        (is_directory || now.stamp == entry.*side_)) {
      return;
    }
    const std::string path = beneath(directory, name);
    found.differences.push_back({path, now});
    if (is_directory || entry.kind != Kind::kDirectory) return;
    manifest_.for_each(
        path, [&](const std::string& gone, const Entry&) { found.differences.push_back({gone}); });
  }

  const Tree& tree_;
  const Manifest& manifest_;
  Stamp Entry::* side_;
  const std::set<std::string>& mount_points_;
};

}  // namespace

Scan scan(const Tree& tree, const Manifest& manifest, Stamp Entry::* side,
          const std::set<std::string>& mount_points) {
  return Scanner(tree, manifest, side, mount_points).run();
}

}  // namespace cordon::draft
