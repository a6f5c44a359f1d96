#include "tree_copy.hpp"

#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "cordon/sys/directory.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::view {
namespace {

constexpr int kMaxDepth = 256;

[[noreturn]] void fail(int error = errno) {
  throw sys::SetupError("copy files for --workspace discard or --discard", sys::error_text(error),
                        "it can't be overlaid here, so it must fit in memory: raise --memory, "
                        "or share it read-only",
                        error);
}

struct Position {
  const std::set<std::string>& left_empty;
  const std::set<std::string>* chosen;  ///< Null for everything.
  std::string path;
  int depth;

  bool is_wanted() const {
    if (chosen == nullptr || chosen->contains(path)) return true;
    const auto beneath = chosen->lower_bound(path + '/');
    return beneath != chosen->end() && beneath->starts_with(path + '/');
  }
};

void copy_directory(int from, int to, const Position& position);

void copy_entry(int from, int to, const std::string& name, const Position& parent) {
  const Position position{parent.left_empty, parent.chosen, parent.path + '/' + name,
                          parent.depth + 1};
  if (!position.is_wanted()) return;
  if (position.left_empty.contains(position.path)) {
    if (::mkdirat(to, name.c_str(), S_IRWXU) != 0) fail();
    return;
  }
  struct stat status = {};
  if (::fstatat(from, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return;
  if (S_ISLNK(status.st_mode)) {
    const std::optional<std::string> target = sys::read_link(name, from);
    if (target && ::symlinkat(target->c_str(), to, name.c_str()) != 0 && errno != EEXIST) fail();
  } else if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) {
    const sys::Fd source = sys::open_at(from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!source && errno != EACCES && errno != ENOENT) fail();
    if (!source) return;
    const bool directory = S_ISDIR(status.st_mode);
    if (directory && ::mkdirat(to, name.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail();
    const sys::Fd copy =
        sys::open_at(to, name, directory ? O_RDONLY : O_WRONLY | O_CREAT | O_NOFOLLOW);
    if (!copy) fail();
    if (!directory) return copy_file(source.get(), copy.get());
    copy_directory(source.get(), copy.get(), position);
    ::fchmod(copy.get(), status.st_mode & ACCESSPERMS);
  }
  const timespec times[] = {status.st_atim, status.st_mtim};
  ::utimensat(to, name.c_str(), times, AT_SYMLINK_NOFOLLOW);
}

void copy_directory(int from, int to, const Position& position) {
  if (position.depth > kMaxDepth) fail(ELOOP);
  const auto entries = sys::list_directory("/proc/self/fd/" + std::to_string(from));
  if (!entries) fail();
  for (const sys::DirectoryEntry& entry : *entries) copy_entry(from, to, entry.name, position);
}

}  // namespace

void copy_file(int from, int to) {
  struct stat status = {};
  if (::fstat(from, &status) != 0) fail(EACCES);
  for (ssize_t sent = 1; sent > 0;) {
    sent = ::sendfile(to, from, nullptr, INT_MAX);
    if (sent < 0) fail();
  }
  const timespec times[] = {status.st_atim, status.st_mtim};
  ::fchmod(to, status.st_mode & ACCESSPERMS);
  ::futimens(to, times);
}

void copy_tree(int from, int to, const std::set<std::string>& left_empty) {
  copy_directory(from, to, {left_empty, nullptr, "", 0});
}

void copy_chosen(int from, int to, const std::set<std::string>& chosen) {
  if (!chosen.empty()) copy_directory(from, to, {{}, &chosen, "", 0});
}

}  // namespace cordon::view
