#include "git_files.hpp"

#include <algorithm>
#include <set>
#include <string_view>

#include "content.hpp"
#include "cordon/git/config_changes.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::draft {
namespace {

constexpr std::size_t kMaxConfigBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxRefsBytes = std::size_t{64} << 20;
constexpr auto kNowhere = std::string::npos;

/// Where `name` begins in `path`, as a directory within a repository.
std::size_t start_of(const Part& part, const std::string& path, const std::string& name) {
  const std::string whole = '/' + path;
  const std::size_t git = part.is_git_directory() ? 0 : whole.rfind("/.git/");
  return git == kNowhere ? kNowhere : whole.find('/' + name + '/', git);
}

std::string text_of(const Tree& tree, const std::string& path) {
  return tree.content(path, Kind::kFile, kMaxRefsBytes).value_or("");
}

bool is_hash(std::string_view word) {
  return (word.size() == 40 || word.size() == 64) &&
         word.find_first_not_of("0123456789abcdef") == kNowhere;
}

}  // namespace

bool comes_and_goes(const Part& part, const std::string& directory) {
  return start_of(part, directory, "objects") != kNowhere ||
         start_of(part, directory, "refs") != kNowhere;
}

bool can_restore(const Part& part, const Tree& tree, std::string directory) {
  while (comes_and_goes(part, directory) && tree.status(directory).kind == Kind::kAbsent)
    directory = directory_of(directory);
  return tree.status(directory).kind == Kind::kDirectory;
}

void restore(const Part& part, const Tree& tree, const std::string& directory) {
  if (!comes_and_goes(part, directory) || tree.status(directory).kind != Kind::kAbsent) return;
  restore(part, tree, directory_of(directory));
  const Status parent = tree.status(directory_of(directory));
  if (tree.make_directory(directory, parent)) tree.set_directory_mode(directory, parent.mode);
}

bool is_packed(const Part& part, const Tree& tree, const std::string& path, const Entry& base) {
  const std::size_t start = start_of(part, path, "refs");
  if (start == kNowhere || base.kind != Kind::kFile) return false;
  const std::string packed = text_of(tree, path.substr(0, start) + "packed-refs");
  const std::size_t end = packed.find(' ' + path.substr(start) + '\n');
  if (end == kNowhere) return false;
  const std::size_t line = packed.rfind('\n', end) + 1;
  return checksum(packed.substr(line, end - line) + '\n') == base.digest;
}

std::vector<Ref> refs_only_on_host(const Part& part, const std::string& path) {
  const std::size_t start = start_of(part, path, "refs");
  const std::string_view file = policy::name_of(path);
  const bool is_packed_refs = file == "packed-refs";
  const bool is_stash_list = ('/' + path).ends_with("/logs/refs/stash");
  if (!part.is_in_git(path) || (start == kNowhere && file != "HEAD" && !is_packed_refs)) return {};

  const std::string in_copy = text_of(part.copy, path);
  const std::vector<std::string_view> lines = sys::split(in_copy, '\n');
  const std::set<std::string_view> kept(lines.begin(), lines.end());
  const std::string on_host = text_of(part.host, path);
  std::vector<Ref> refs;
  for (const std::string_view line : sys::split(on_host, '\n')) {
    const std::vector<std::string_view> words = sys::split(line, ' ');
    if (words.empty() || !is_hash(words[0]) || kept.contains(line)) continue;
    if (words.size() == 1) {
      refs.push_back({start == kNowhere ? "HEAD" : path.substr(start), std::string(line)});
    } else if (is_packed_refs) {
      refs.push_back({std::string(words[1]), std::string(words[0])});
    } else if (is_stash_list) {
      refs.push_back({"refs/stash", std::string(words[1])});
    }
  }
  return refs;
}

bool is_harmless_config(const Part& part, const Pending& change) {
  if (change.base.kind != Kind::kFile || change.now.kind != Kind::kFile ||
      change.base.mode != change.now.mode) {
    return false;
  }
  const auto before = part.host.content(change.path, Kind::kFile, kMaxConfigBytes);
  const auto after = part.copy.content(change.path, Kind::kFile, kMaxConfigBytes);
  return before && after && git::differs_harmlessly(*before, *after);
}

}  // namespace cordon::draft
