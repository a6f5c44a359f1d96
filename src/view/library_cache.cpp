// A kept answer is a list of fields, each ended by a NUL: the programs, the directories to mask and
// all that was examined, with an empty field after each list. A stamp for each of the last follows.

#include "library_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <optional>

#include "cordon/state/cache.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/parallel.hpp"

namespace cordon::view {
namespace {

constexpr std::size_t kFewPaths = 32;
/// Two changes can get the same time, if they are as close as a file system's clock is coarse.
constexpr std::time_t kSecondsToSettle = 2;

/// It changes with a file's mode or content, and with a directory's entries. No call sets it back.
struct Stamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  timespec changed = {};
};

/// Each of `paths` is followed by a NUL.
template <typename Path>
std::vector<Stamp> stamps_of(int top, const std::vector<Path>& paths) {
  std::vector<Stamp> stamps(paths.size());
  sys::in_parallel(stamps.size(), [&](std::size_t i) {
    if (struct stat it; ::fstatat(top, paths[i].data(), &it, AT_SYMLINK_NOFOLLOW) == 0)
      stamps[i] = {it.st_dev, it.st_ino, it.st_ctim};
  });
  return stamps;
}

std::string_view bytes_of(const std::vector<Stamp>& stamps) {
  return {reinterpret_cast<const char*>(stamps.data()), stamps.size() * sizeof(Stamp)};
}

/// Takes one list off the front of `kept`.
template <typename Path>
std::vector<Path> take_list(std::string_view& kept) {
  std::vector<Path> list;
  for (std::size_t end = 0; (end = kept.find('\0')) != kept.npos;) {
    const std::string_view path = kept.substr(0, end);
    kept.remove_prefix(end + 1);
    if (path.empty()) break;
    list.emplace_back(path);
  }
  return list;
}

std::optional<LibraryTree> recall(int top, std::string_view kept) {
  LibraryTree tree{.has_library = true,
                   .programs = take_list<std::string>(kept),
                   .directories = take_list<std::string>(kept)};
  const auto examined = take_list<std::string_view>(kept);
  if (examined.empty() || kept != bytes_of(stamps_of(top, examined))) return std::nullopt;
  return tree;
}

/// Nothing if the tree may have changed since just before `searched_at`.
std::optional<std::string> text_to_keep(int top, const LibraryTree& tree, std::time_t searched_at) {
  if (!tree.has_library || !tree.is_repeatable || tree.examined.size() <= kFewPaths)
    return std::nullopt;
  const std::vector<Stamp> stamps = stamps_of(top, tree.examined);
  const auto is_settled = [&](const Stamp& stamp) {
    return stamp.changed.tv_sec > 0 && stamp.changed.tv_sec < searched_at - kSecondsToSettle;
  };
  if (!std::ranges::all_of(stamps, is_settled)) return std::nullopt;
  std::string text;
  for (const auto* list : {&tree.programs, &tree.directories, &tree.examined}) {
    for (const std::string& path : *list) text.append(path).push_back('\0');
    text.push_back('\0');
  }
  return text.append(bytes_of(stamps));
}

}  // namespace

LibraryTree libraries_in(int top) {
  struct stat status = {};
  sys::check(::fstat(top, &status), "look at a library directory");
  const std::string name = std::to_string(status.st_dev) + ':' + std::to_string(status.st_ino);
  if (std::optional<LibraryTree> tree = recall(top, state::read_cache(name)))
    return std::move(*tree);
  const std::time_t start = std::time(nullptr);
  LibraryTree tree = search_libraries(top);
  if (const std::optional<std::string> text = text_to_keep(top, tree, start))
    state::write_cache(name, *text);
  return tree;
}

}  // namespace cordon::view
