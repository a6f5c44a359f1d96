#include "git_support.hpp"

#include <dirent.h>

#include <algorithm>
#include <utility>

#include "cordon/git/config.hpp"
#include "cordon/git/user_settings.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"
#include "home_view.hpp"

namespace cordon::view {
namespace {

using policy::is_within;
using policy::join;
using Want = Survey::Want;

constexpr std::size_t kMaxConfigCopies = 64;
constexpr std::size_t kMaxHooks = 256;

/// A gc in the background would be killed with the sandbox, and leave its locks.
constexpr std::string_view kFinishHousekeeping =
    "[gc]\n\tautodetach = false\n[maintenance]\n\tautodetach = false\n";
/// gc would fail on the read-only records of worktrees that are out of view.
constexpr std::string_view kSpareOtherWorktrees =
    "\n[gc]\n\treflogexpire = never\n\treflogexpireunreachable = never\n\tworktreepruneexpire = "
    "never\n";

bool is_wished(const Survey& survey, std::initializer_list<Want> wants, const auto& about) {
  return std::ranges::any_of(survey.wishes(), [&](const policy::PathWish& wish) {
    return std::ranges::count(wants, wish.want) > 0 && about(wish.path);
  });
}

/// Whether `path` is a plain file or directory that is protected by default, and by nothing else.
bool is_only_protected(Survey& survey, const View& view, const std::string& path) {
  const auto restricts_it = [&](const std::string& named) {
    return survey.is_writable(named) && (is_within(path, named) || is_within(named, path));
  };
  if (!view.protected_paths.paths.contains(path)) return false;
  const sys::Trace found = survey.trace(path);
  return found.error == 0 && found.links.empty() &&
         !is_wished(survey, {Want::kRead, Want::kHide, Want::kDiscard}, restricts_it);
}

void copy_configs(Survey& survey, View& view, const std::string& directory) {
  for (const std::string& git : view.protected_paths.git_directories) {
    const std::string path = join(git, "config");
    if (view.git.config_copies.size() == kMaxConfigCopies || !is_only_protected(survey, view, path))
      continue;
    std::optional<std::string> text = sys::read_file(path);
    if (!text) continue;
    const auto is_others = [&](const std::string& record) {
      return policy::parent_of(record) == join(git, "worktrees");
    };
    if (std::ranges::any_of(view.protected_paths.paths, is_others)) *text += kSpareOtherWorktrees;
    const std::string copy =
        join(directory, "config-" + std::to_string(view.git.config_copies.size()));
    view.git.files[copy] = std::move(*text);
    view.git.config_copies.push_back({path, copy});
  }
}

/// husky writes `.husky/_` at each install, and fails the install if it can't.
void let_husky_install(Survey& survey, View& view, const std::string& tree) {
  const std::string husky = join(tree, ".husky");
  if (!is_only_protected(survey, view, husky)) return;
  const auto entries = sys::list_directory(husky, kMaxHooks);
  if (!entries) return;
  survey.add({Want::kDiscard, husky, true, true});
  view.git.discarded.push_back(husky);
  for (const sys::DirectoryEntry& entry : *entries) {
    if (entry.name != "_")
      survey.add({Want::kRead, join(husky, entry.name), entry.type == DT_DIR, true});
  }
}

/// Nothing outside runs what lies there unasked.
void open_agent_worktrees(Survey& survey, View& view, const std::string& tree) {
  const std::string parent = join(tree, ".claude");
  if (!is_only_protected(survey, view, parent)) return;
  BorrowedDirectory worktrees(join(parent, "worktrees"));
  if (!worktrees) return;
  survey.add({Want::kWrite, join(parent, "worktrees"), true, true});
  view.borrowed.push_back(std::move(worktrees));
}

std::vector<std::string> commit_notes(const git::UserSettings& user) {
  std::vector<std::string> notes;
  if (user.drops_signing) {
    notes.emplace_back(
        "commits and tags made inside aren't signed, since your key stays outside; sign them "
        "outside (an ssh key works with --ssh-agent)");
  }
  if (const std::size_t count = user.unknown_keys.size(); count > 0) {
    notes.push_back("your git setting " + *user.unknown_keys.begin() +
                    (count > 1 ? " (and " + std::to_string(count - 1) + " more)" : "") +
                    " wasn't set inside; if a hook needs it, pass it with git -c");
  }
  return notes;
}

}  // namespace

void support_git(const ViewRequest& request, Survey& survey, View& view) {
  const bool run_is_hosts = is_wished(survey, {Want::kRead, Want::kWrite},
                                      [](const std::string& path) { return path == "/run"; });
  const std::string directory = run_is_hosts ? "/dev/cordon-git" : "/run/cordon-git";

  const auto hides = [&](const std::string& path) {
    const std::string real = survey.trace(path).path;
    return survey.is_under(Want::kHide, real) ||
           (survey.is_writable(real) && survey.is_under(Want::kSecret, real));
  };
  git::UserSettings user = git::carry_user_settings(
      {request.caller, survey.home_name(), request.policy.ssh_agent, hides}, request.files,
      directory);
  view.git = {.user_config = std::move(user.config),
              .files = std::move(user.files),
              .commit_notes = commit_notes(user)};
  std::ranges::move(user.notes, std::back_inserter(view.notes));
  for (const std::string& path : user.directories) {
    if (!survey.is_too_wide(path) && !survey.is_writable(path)) survey.show(path);
  }

  copy_configs(survey, view, directory);
  if (!view.git.config_copies.empty()) user.overrides += kFinishHousekeeping;
  if (keeps_whole_home(view)) {
    // Runs that share a home share its ~/.gitconfig.
    const std::string path = join(directory, "this-run");
    view.git.files[path] = std::exchange(user.overrides, "[include]\n\tpath = " + path + '\n');
  }
  view.git.user_config += user.overrides;
  if (!view.git.files.empty()) survey.add({Want::kPrivate, directory});
  for (const std::string& tree : view.scope.trees) {
    let_husky_install(survey, view, tree);
    open_agent_worktrees(survey, view, tree);
  }
}

void finish_git_support(const ViewRequest& request, Survey& survey, View& view) {
  std::erase_if(view.git.config_copies, [&](const ConfigCopy& config) {
    return !policy::shows_host(view.plan, config.path);
  });

  for (const std::string& include : view.protected_paths.includes) {
    const sys::Trace found = survey.trace(include);
    if (found.error != 0 || policy::shows_host(view.plan, found.path)) continue;
    view.git.commit_notes.push_back("git went without " + found.path +
                                    ", which the repository's config includes, so check the author "
                                    "of new commits; if that file is yours, add --ro " +
                                    found.path);
    break;
  }

  const std::string objects =
      join(request.policy.files.repository.value_or(join(view.workspace, ".git")), "objects");
  const std::string alternates = sys::read_file(join(objects, "info/alternates")).value_or("");
  for (const std::string_view line : sys::split(alternates, '\n')) {
    const sys::Trace found = survey.trace(git::config_path(line, objects, "~"));
    if (found.error != 0 || policy::shows_host(view.plan, found.path) ||
        !policy::shows_host(view.plan, objects))
      continue;
    view.notes.push_back("git will miss the objects that it borrows from " + found.path +
                         "; if that is your repository, add --ro " + found.path);
    break;
  }
}

}  // namespace cordon::view
