#include "cordon/sys/trace.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include <utility>
#include "cordon/sys/file.hpp"

namespace cordon::sys {
namespace {

constexpr std::size_t kMaxLinks = 40;

}  // namespace

bool Trace::is_closed_by_owner() const {
  constexpr mode_t kOpen = S_IRUSR | S_IXUSR;
  return S_ISDIR(status.st_mode) && (status.st_mode & kOpen) != kOpen && status.st_uid != 0 &&
         status.st_uid == ::geteuid();
}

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
    const std::size_t here = std::exchange(start, end + 1);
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
    if (result.error != 0) result.rest = rest.substr(here);
  }
  result.path = reached.empty() ? "/" : reached;
  result.status = look_at(result.path).status;
  return result;
}

std::optional<std::string> Tracer::read(std::string_view path, std::size_t limit) {
  const Trace found = trace(path);
  errno = found.error;
  return found.error == 0 ? read_file(found.path, AT_FDCWD, limit) : std::nullopt;
}

}  // namespace cordon::sys
