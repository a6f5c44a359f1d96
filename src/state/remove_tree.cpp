#include "cordon/state/remove_tree.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "cordon/sys/directory.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::state {
namespace {

void make_accessible(int parent, const std::string& name) {
  // If this fails, so does the removal that follows.
  [[maybe_unused]] const int result =
      ::fchmodat(parent, name.c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW);
}

sys::Fd force_open(int parent, const std::string& name) {
  make_accessible(parent, name);
  return sys::open_at(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

std::vector<std::string> names_in(int directory) {
  std::vector<std::string> names;
  if (const auto entries = sys::list_directory(".", SIZE_MAX, directory)) {
    for (const sys::DirectoryEntry& entry : *entries) names.push_back(entry.name);
  }
  return names;
}

bool remove_file(int parent, const std::string& name) {
  return ::unlinkat(parent, name.c_str(), 0) == 0 || errno == ENOENT;
}

/// Removes one entry of `top`. Its subdirectories move up into `top` and join `pending`, so depth
/// costs neither stack nor descriptors.
bool remove_entry(int top, const std::string& name, std::vector<std::string>& pending) {
  if (remove_file(top, name)) return true;
  const sys::Fd directory = force_open(top, name);
  if (!directory) return false;
  for (const std::string& child : names_in(directory.get())) {
    if (remove_file(directory.get(), child)) continue;
    make_accessible(directory.get(), child);
    const std::string moved = std::to_string(::arc4random()) + std::to_string(::arc4random());
    if (::renameat(directory.get(), child.c_str(), top, moved.c_str()) < 0) return false;
    pending.push_back(moved);
  }
  return ::unlinkat(top, name.c_str(), AT_REMOVEDIR) == 0;
}

}  // namespace

bool remove_tree(const std::string& path, int base) {
  if (remove_file(base, path)) return true;
  const sys::Fd top = force_open(base, path);
  if (!top) return errno == ENOENT;
  for (std::vector<std::string> pending = names_in(top.get()); !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (!remove_entry(top.get(), name, pending)) return false;
  }
  return ::unlinkat(base, path.c_str(), AT_REMOVEDIR) == 0;
}

}  // namespace cordon::state
