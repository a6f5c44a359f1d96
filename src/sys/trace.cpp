#include "cordon/sys/trace.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "cordon/sys/file.hpp"

namespace cordon::sys {
namespace {

constexpr std::size_t kMaxLinks = 40;

}  // namespace

const Tracer::Entry& Tracer::look_at(const std::string& path) {
  const auto [place, is_new] = seen_.try_emplace(path);
  if (is_new && ::lstat(path.c_str(), &place->second.status) != 0) place->second.error = errno;
  return place->second;
}

Trace Tracer::trace(std::string_view path) {
  Trace result;
  std::string reached;  // Empty for the root.
  std::string rest(path);
  for (std::size_t start = 0; start < rest.size() && result.error == 0;) {
    const std::size_t end = std::min(rest.find('/', start), rest.size());
    const std::string_view name = std::string_view(rest).substr(start, end - start);
    start = end + 1;
    if (name.empty() || name == ".") continue;
    if (name == "..") {
      reached.resize(reached.empty() ? 0 : reached.rfind('/'));
      continue;
    }
    std::string next = std::string(reached).append("/").append(name);
    const Entry& entry = look_at(next);
    if (entry.error != 0) {
      result.error = entry.error;
    } else if (!S_ISLNK(entry.status.st_mode)) {
      reached = std::move(next);
    } else if (const auto target = read_link(next); target && result.links.size() < kMaxLinks) {
      result.links.push_back({std::move(next), *target});
      if (target->starts_with('/')) reached.clear();
      rest.replace(0, end, *target);
      start = 0;
    } else {
      result.error = ELOOP;
    }
  }
  result.path = reached.empty() ? "/" : reached;
  result.status = look_at(result.path).status;
  return result;
}

std::optional<std::vector<DirectoryEntry>> list_directory(const std::string& path,
                                                          std::size_t limit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(::opendir(path.c_str()), ::closedir);
  if (!directory) return std::nullopt;
  std::vector<DirectoryEntry> entries;
  while (entries.size() < limit) {
    const dirent* entry = ::readdir(directory.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    unsigned char type = entry->d_type;
    struct stat status = {};
    if (type == DT_UNKNOWN &&
        ::fstatat(::dirfd(directory.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
      type = IFTODT(status.st_mode);
    }
    entries.push_back({std::string(name), type});
  }
  return entries;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    if (end > 0) pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

}  // namespace cordon::sys
