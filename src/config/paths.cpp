#include "cordon/config/paths.hpp"

#include <algorithm>
#include <deque>
#include <filesystem>

#include "cordon/policy/invalid.hpp"
#include "cordon/policy/path.hpp"

namespace cordon::config {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;  // The kernel's limit.

/// One step from `directory` that follows no link.
std::string step(const std::string& directory, const std::string& name) {
  if (name.empty() || name == ".") return directory;
  if (name.starts_with('/')) return "/";
  return name == ".." ? policy::parent_of(directory) : policy::join(directory, name);
}

}  // namespace

std::string absolute_path(std::string_view path, const std::string& directory,
                          const std::string& home) {
  std::string written(path);
  if (path == "~" || path.starts_with("~/")) {
    if (home.empty()) throw policy::Invalid("cannot expand " + written + ": HOME is not set");
    written.replace(0, 1, home);
  } else if (path.starts_with('~')) {
    throw policy::Invalid("cannot expand " + written +
                          ": ~ stands only for your own home; write the whole path, or ./" +
                          written);
  }
  std::string result = directory;
  for (const fs::path& name : fs::path(written)) result = step(result, name);
  return result;
}

std::string follow_links(const std::string& path, const std::vector<std::string>& distrusted) {
  const fs::path start(path);
  std::deque<std::string> names(start.begin(), start.end());
  std::string reached = "/";
  for (int links = 0; !names.empty();) {
    std::string next = step(reached, names.front());
    names.pop_front();
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(next, not_a_link);
    const auto holds_it = [&](const std::string& root) { return policy::is_within(reached, root); };
    if (not_a_link || std::ranges::any_of(distrusted, holds_it)) {
      reached = std::move(next);
    } else if (++links > kMaxLinks) {
      throw policy::Invalid("cannot follow " + path + ": its links form a loop");
    } else {
      names.insert(names.begin(), target.begin(), target.end());
    }
  }
  return reached;
}

}  // namespace cordon::config
