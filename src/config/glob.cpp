#include "cordon/config/glob.hpp"

#include <fnmatch.h>

#include <filesystem>
#include <set>
#include <span>

#include "cordon/policy/invalid.hpp"

namespace cordon::config {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxEntries = 1'000'000;

struct Search {
  void walk(const fs::path& at, std::span<const std::string> names) {
    std::error_code ignored;
    if (names.empty()) {
      if (fs::exists(at, ignored)) matches.insert(at.lexically_normal());
      return;
    }
    const std::string& name = names.front();
    if (!is_glob(name)) return walk(at / name, names.subspan(1));
    if (name == "**") walk(at, names.subspan(1));
    for (const fs::directory_entry& entry : fs::directory_iterator(at, ignored)) {
      if (++entries > kMaxEntries) {
        throw policy::Invalid("the pattern searches more than a million entries; start it deeper");
      }
      if (name == "**") {
        if (!entry.is_symlink(ignored) && entry.is_directory(ignored)) walk(entry, names);
      } else if (::fnmatch(name.c_str(), entry.path().filename().c_str(), 0) == 0) {
        walk(entry, names.subspan(1));
      }
    }
  }

  std::set<std::string> matches;
  std::size_t entries = 0;
};

}  // namespace

bool is_glob(std::string_view pattern) {
  return pattern.find_first_of("*?[") != std::string_view::npos;
}

std::vector<std::string> expand_glob(const std::string& directory, std::string_view pattern) {
  std::vector<std::string> names;
  for (const fs::path& name : fs::path(pattern).relative_path()) {
    if (!name.empty()) names.push_back(name);
  }
  Search search;
  search.walk(directory, names);
  return {search.matches.begin(), search.matches.end()};
}

}  // namespace cordon::config
