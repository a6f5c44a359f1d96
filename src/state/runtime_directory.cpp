#include "cordon/state/runtime_directory.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "cordon/policy/path.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::state {
namespace {

constexpr const char* kShared = "/tmp";
constexpr std::size_t kMaxSharedEntries = 100'000;

bool is_own_directory(const struct stat& status, mode_t forbidden) {
  return S_ISDIR(status.st_mode) && status.st_uid == ::geteuid() &&
         (status.st_mode & forbidden) == 0;
}

bool is_private(const struct stat& status) { return is_own_directory(status, S_IRWXG | S_IRWXO); }

bool is_taken(const std::string& path) {
  struct stat status = {};
  return ::lstat(path.c_str(), &status) == 0 && !is_private(status);
}

std::string name_in_shared() { return "cordon-" + std::to_string(::geteuid()); }

}  // namespace

std::vector<std::string> runtime_directories(const policy::Environment& caller) {
  std::vector<std::string> parents = {"/run/user/" + std::to_string(::geteuid())};
  const auto named = caller.find("XDG_RUNTIME_DIR");
  if (named != caller.end() && named->second.starts_with('/') && named->second != parents[0]) {
    parents.insert(parents.begin(), named->second);
  }
  std::vector<std::string> paths;
  struct stat status = {};
  for (const std::string& parent : parents) {
    // After su, the variable still names the other user's.
    if (::stat(parent.c_str(), &status) != 0 || !is_own_directory(status, S_IWOTH)) continue;
    std::string path = parent + "/cordon";
    if (!is_taken(path)) paths.push_back(std::move(path));
  }
  // Without the sticky bit, whoever may write to /tmp could swap the directory.
  if (::stat(kShared, &status) != 0 || (status.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH) {
    return paths;
  }
  const std::string first = policy::join(kShared, name_in_shared());
  std::string path = first;
  for (std::size_t number = 2; is_taken(path); ++number)
    path = first + '-' + std::to_string(number);
  paths.push_back(std::move(path));
  return paths;
}

std::vector<std::string> spare_runtime_directories() {
  const std::string start = name_in_shared() + '-';
  std::vector<std::string> paths;
  const auto entries = sys::list_directory(kShared, kMaxSharedEntries);
  if (!entries) return paths;
  for (const sys::DirectoryEntry& entry : *entries) {
    if (entry.name.starts_with(start)) paths.push_back(policy::join(kShared, entry.name));
  }
  return paths;
}

Directory open_runtime_directory(const std::string& path, bool create) {
  // The umask may have taken the owner's rights.
  if (create && ::mkdir(path.c_str(), S_IRWXU) == 0) ::chmod(path.c_str(), S_IRWXU);
  sys::Fd fd = sys::open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  struct stat status = {};
  if (!fd || ::fstat(fd.get(), &status) != 0 || !is_private(status)) return {};
  return {std::move(fd), path};
}

}  // namespace cordon::state
