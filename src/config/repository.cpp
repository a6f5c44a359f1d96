// The git repository around the workspace: --repo, the line that offers it, and linked worktrees.

#include "cordon/git/repository.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "cordon/config/paths.hpp"
#include "cordon/policy/path.hpp"
#include "resolve_steps.hpp"

namespace cordon::config {
namespace {

using policy::join;

/// Files that tools look for in parent directories. Without one, they may succeed with the wrong
/// result: npm fetches a stranger's package in place of a sibling.
constexpr const char* kProjectFiles[] = {
    "package.json",   "pnpm-workspace.yaml", "deno.json", "Cargo.toml",     "go.work",
    "pyproject.toml", "settings.gradle.kts", "pom.xml",   "settings.gradle"};

bool is_granted(const std::string& path, const policy::FilePolicy& files) {
  const auto covers = [&](const policy::PathGrant& grant) {
    return policy::is_within(path, follow_links(grant.path));
  };
  return std::ranges::any_of(files.read_write, covers) ||
         std::ranges::any_of(files.read_only, covers);
}

std::string project_file_out_of_view(const std::string& top, const policy::FilePolicy& files) {
  for (std::string directory = files.directory; directory != top;) {
    directory = policy::parent_of(directory);
    for (const char* name : kProjectFiles) {
      std::string path = join(directory, name);
      if (::access(path.c_str(), F_OK) == 0 && !is_granted(path, files)) return path;
    }
  }
  return {};
}

}  // namespace

/// The nearest .git decides, whatever it holds or points to. So one that a command has planted
/// inside a repository, or damaged, can only narrow the result.
EnclosingRepository enclosing_repository(const std::string& directory, const Surroundings& here) {
  std::string top = directory;
  struct stat git = {};
  for (; ::lstat(join(top, ".git").c_str(), &git) != 0; top = policy::parent_of(top)) {
    if (top == "/") return {directory, directory + " lies in no git repository"};
  }
  if (top == directory) return {top};
  if (here.is_too_wide(top)) return {directory, "the repository " + top + " is too wide to share"};
  const std::string entry = join(top, ".git");
  struct stat start = {};
  if (git.st_uid != ::geteuid() &&
      (::stat(directory.c_str(), &start) != 0 || git.st_uid != start.st_uid)) {
    return {directory, entry + " belongs to another user"};
  }
  sys::Tracer tracer;
  const bool is_repository =
      S_ISREG(git.st_mode) ? git::follow_pointer(tracer, entry, git::kPointerPrefix).has_value()
                           : git::is_git_directory(entry);
  if (!is_repository) return {directory, entry + " is not a git repository"};
  return {top};
}

std::string offer_repository(policy::Policy& policy, const std::vector<Ceiling>& ceilings,
                             const Surroundings& here) {
  const policy::FilePolicy& files = policy.files;
  if (files.workspace == policy::WorkspaceMode::kNone) return {};
  const std::string top = enclosing_repository(files.directory, here).top;
  if (top == files.directory || is_granted(top, files)) return {};
  const Ceiling* ceiling = ceiling_against_sharing(top, files.workspace, ceilings, here);
  if (const std::string file = project_file_out_of_view(top, files); !file.empty()) {
    policy.notes.push_back(file + " is out of view; " +
                           (ceiling == nullptr
                                ? "add --repo to share the whole repository"
                                : "--repo is more than " + ceiling->name + " grants"));
    return {};
  }
  if (ceiling != nullptr || files.directory != here.directory) return {};
  return "the rest of the repository " + top + " is out of view; add --repo to share it";
}

/// No flag names this grant and a command may have written the pointer to it, so every ceiling must
/// allow it.
void add_linked_repository(policy::Policy& policy, const std::vector<Ceiling>& ceilings,
                           const Surroundings& here) {
  policy::FilePolicy& files = policy.files;
  if (files.workspace == policy::WorkspaceMode::kNone) return;
  auto linked = git::linked_repository(files.directory, *here.files);
  if (!linked) return;
  if (const auto* by =
          ceiling_against_sharing(linked->directory, files.workspace, ceilings, here)) {
    linked->doubt = "it is more than " + by->name + " grants; have it granted there";
  }
  if (linked->doubt.empty()) {
    files.repository = linked->directory;
  } else if (!is_granted(linked->directory, files)) {
    policy.notes.push_back("the repository " + linked->directory +
                           " isn't shared: " + linked->doubt);
  }
}

}  // namespace cordon::config
