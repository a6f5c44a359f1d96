#include "cordon/git/repository.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include "cordon/git/config.hpp"
#include "cordon/policy/path.hpp"

namespace cordon::git {
namespace {

using policy::join;
using policy::parent_of;

/// 0 if there is no such entry.
mode_t type_of(const std::string& path) {
  struct stat status = {};
  return ::lstat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

std::optional<std::string> read_pointer(sys::Tracer& tracer, const std::string& file,
                                        std::string_view prefix) {
  return parse_pointer(tracer.read(file, PATH_MAX).value_or(""), prefix, parent_of(file));
}

bool is_submodule_directory(const std::string& git) {
  const std::size_t modules = git.find("/modules/");
  // A worktree keeps its submodules in its own record.
  return modules != std::string::npos && (git.find(".git/modules/") != std::string::npos ||
                                          git.find(".git/worktrees/") < git.rfind("/modules/"));
}

/// Anyone can dress a project's directory up as a repository, but not give it such a name without
/// moving it.
bool is_named_as_repository(const std::string& git) {
  return git.ends_with(".git") || git.ends_with("/.bare") || is_submodule_directory(git);
}

bool points_back(sys::Tracer& tracer, const std::string& git, const std::string& checkout,
                 const hostfs::HostFiles& files) {
  const std::optional<std::string> claimed = claimed_checkout(tracer, git);
  if (!claimed) return false;
  const sys::Trace trace = tracer.trace(*claimed);
  const auto planted = [&](const sys::Trace::Link& link) { return files.is_distrusted(link.path); };
  return trace.error == 0 && trace.path == checkout && std::ranges::none_of(trace.links, planted);
}

/// The run that closed such a directory may have made a record there that cordon couldn't mark.
bool lies_in_closed_directory(sys::Tracer& tracer, std::string path) {
  for (; path != "/"; path = parent_of(path)) {
    if (tracer.trace(path).is_closed_by_owner()) return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> parse_pointer(std::string_view text, std::string_view prefix,
                                         std::string_view base) {
  text = text.substr(0, text.find_last_not_of("\r\n") + 1);
  if (text.size() <= prefix.size() || !text.starts_with(prefix)) return std::nullopt;
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  text.remove_prefix(prefix.size());
  return text.starts_with('/') ? std::string(text) : join(base, text);
}

std::optional<std::string> follow_pointer(sys::Tracer& tracer, const std::string& file,
                                          std::string_view prefix) {
  const std::optional<std::string> target = read_pointer(tracer, file, prefix);
  sys::Trace found = target ? tracer.trace(*target) : sys::Trace{.error = EINVAL};
  errno = found.error;
  return found.error == 0 ? std::optional(std::move(found.path)) : std::nullopt;
}

bool is_git_directory(const std::string& path) {
  return type_of(join(path, "HEAD")) != 0 && type_of(join(path, "objects")) != 0 &&
         type_of(join(path, "refs")) != 0;
}

std::optional<std::string> claimed_checkout(sys::Tracer& tracer, const std::string& git) {
  if (const auto pointer = read_pointer(tracer, join(git, "gitdir"), {}))
    return parent_of(*pointer);
  const auto worktree =
      Config::parse(tracer.read(join(git, "config")).value_or("")).get("core", "worktree");
  return worktree ? parse_pointer(*worktree, {}, git) : std::nullopt;
}

std::optional<LinkedRepository> linked_repository(const std::string& checkout,
                                                  const hostfs::HostFiles& files) {
  const std::string pointer = join(checkout, ".git");
  if (type_of(pointer) != S_IFREG) return std::nullopt;
  sys::Tracer tracer;
  const std::optional<std::string> git = follow_pointer(tracer, pointer, kPointerPrefix);
  if (!git || policy::is_within(*git, checkout)) return std::nullopt;

  LinkedRepository linked{follow_pointer(tracer, join(*git, "commondir")).value_or(*git)};
  const bool in_its_place = linked.directory == *git
                                ? !policy::is_within(checkout, *git)
                                : parent_of(*git) == join(linked.directory, "worktrees");
  const std::string mark = join(*git, kUnverifiedMark);
  if (!in_its_place || !is_git_directory(linked.directory) ||
      !is_named_as_repository(linked.directory) || !points_back(tracer, *git, checkout, files) ||
      lies_in_closed_directory(tracer, *git)) {
    linked.doubt = "a sandboxed command could have written " + pointer +
                   "; if it is right, add --rw " + linked.directory;
  } else if (type_of(mark) != 0) {
    linked.doubt =
        "a sandboxed command may have made this checkout; if you trust it, remove " + mark;
  }
  return linked;
}

}  // namespace cordon::git
