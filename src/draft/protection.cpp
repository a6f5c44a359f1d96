#include "protection.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "cordon/git/config.hpp"
#include "cordon/git/repository.hpp"
#include "cordon/policy/path_rules.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/view/protected_paths.hpp"
#include "git_files.hpp"

namespace cordon::draft {
namespace {

using policy::is_within;
using policy::join;
using policy::lower_case;

/// git takes a directory with these for a repository, whatever its name, and obeys its config.
template <typename Has>
bool looks_like_repository(Has has) {
  return has("HEAD") && (has("objects") || has("commondir"));
}

/// As in an ordinary run, this is open although its parent isn't.
bool is_in_agent_worktrees(const Part& part, const Pending& change) {
  constexpr std::string_view kWorktrees = ".claude/worktrees";
  return is_within(change.path, kWorktrees) &&
         (change.path != kWorktrees || change.now.kind == Kind::kDirectory) &&
         part.host.status(".claude").kind == Kind::kDirectory;
}

}  // namespace

Protection::Protection(const std::deque<Part>& parts, const policy::Defaults& defaults,
                       const policy::Environment& caller)
    : defaults_(defaults) {
  const std::string& workspace = parts.front().host.path();
  view::ProtectedScope scope{.home = policy::expand_default("$HOME", "", caller).value_or("/"),
                             .trees = {workspace}};
  if (parts.size() > 1) scope.git_directories.push_back(parts.back().host.path());
  for (const char* pattern : view::kGlobalGitConfigs) {
    if (auto path = policy::expand_default(pattern, scope.home, caller))
      scope.git_configs.push_back(std::move(*path));
  }
  const view::ProtectedPaths existing = view::find_protected_paths(defaults, scope);
  for (const std::string& path : existing.paths) add(path);

  // A config may name hooks and includes that don't exist yet.
  std::set<std::string> repositories = existing.git_directories;
  repositories.insert(join(workspace, ".git"));
  sys::Tracer tracer;
  for (const std::string& git : repositories) {
    std::vector<std::string> configs = scope.git_configs;
    configs.insert(configs.end(), {join(git, "config"), join(git, "config.worktree")});
    const git::References named = git::references_of(tracer, std::move(configs), scope.home);
    const std::string checkout =
        git::claimed_checkout(tracer, git).value_or(policy::parent_of(git));
    for (const std::string& file : named.includes) add(file);
    for (const std::string& hooks : named.hook_directories) {
      for (const std::string& base : {checkout, workspace})
        add(git::config_path(hooks, base, scope.home));
    }
  }
  // As in an ordinary run, hooks kept directly in the top directory can't be told from the rest.
  paths_.erase(lower_case(workspace));
  for (const std::string_view pattern : defaults.protected_paths) add_pattern(workspace, pattern);
}

void Protection::add(const std::string& path) {
  const sys::Trace found = tracer_.trace(path);
  paths_.insert(lower_case(found.error == 0 ? found.path : join(found.path, found.rest)));
  for (const sys::Trace::Link& link : found.links) paths_.insert(lower_case(link.path));
}

void Protection::add_pattern(const std::string& workspace, std::string_view pattern) {
  patterns_.emplace_back(pattern);
  const std::string directory = directory_of(pattern);
  if (directory.empty()) return;
  const sys::Trace found = tracer_.trace(join(workspace, directory));
  if (found.error != 0 || found.links.empty() || !is_within(found.path, workspace)) return;
  patterns_.push_back(join(found.path, policy::name_of(pattern)).substr(workspace.size() + 1));
}

bool Protection::is_listed(const Part& part, const std::string& path, bool with_descendants) const {
  const std::string absolute = lower_case(part.host.path_of(path));
  if (paths_.contains(absolute)) return true;
  const auto inner = paths_.lower_bound(absolute + '/');
  if (with_descendants && inner != paths_.end() && is_within(*inner, absolute)) return true;
  if (part.is_git_directory()) return false;
  const std::string lower = lower_case(path);
  return std::ranges::any_of(patterns_, [&](const std::string& pattern) {
    if (pattern[0] != '*' && (pattern[0] | 0x20) != (path[0] | 0x20)) return false;
    return ::fnmatch(pattern.c_str(), path.c_str(), FNM_PATHNAME | FNM_CASEFOLD) == 0 ||
           (with_descendants && is_within(lower_case(pattern), lower));
  });
}

Protection::Repository Protection::repository_at(const Part& part, const std::string& path) {
  const auto [known, is_new] = repositories_.try_emplace(part.host.path_of(path));
  if (!is_new) return known->second;
  const auto in = [&](const Tree& tree) {
    return [&](const char* name) { return tree.status(beneath(path, name)).kind != Kind::kAbsent; };
  };
  const bool on_host = looks_like_repository(in(part.host));
  // Half of it may come from the draft, and half be on the host.
  const bool anywhere = on_host || looks_like_repository([&](const char* name) {
                          return in(part.copy)(name) || in(part.host)(name);
                        });
  if (on_host && looks_like_repository(in(part.copy))) {
    known->second = Repository::kLasting;
  } else if (anywhere || lower_case(policy::name_of(path)) == ".git") {
    known->second = Repository::kNewOrGone;
  }
  return known->second;
}

std::string Protection::reason(const Part& part, const Pending& change) {
  const std::string& path = change.path;
  // A link in place of a directory leads its name to files that were never judged under it.
  const bool is_link = change.now.kind == Kind::kLink;
  const bool is_directory =
      change.now.kind == Kind::kDirectory || change.base.kind == Kind::kDirectory;
  for (std::size_t end = 0;; end = std::min(path.find('/', end + 1), path.size())) {
    std::string above = path.substr(0, end);
    const bool is_whole = end == path.size();
    if (above == ".claude" && is_in_agent_worktrees(part, change)) continue;
    if (end > 0 && is_listed(part, above, is_whole && is_link)) {
      // A directory that comes or goes as a whole is named in place of its files.
      return part.host.status(above).kind == part.copy.status(above).kind ? path : above;
    }
    if (is_whole && !is_directory) return lower_case(policy::name_of(path)) == ".git" ? path : "";

    const Repository repository = repository_at(part, above);
    if (repository == Repository::kNewOrGone) return end == 0 ? path : above;
    if (is_whole) return {};
    if (repository == Repository::kNone) continue;
    const std::string inside = lower_case(path.substr(end == 0 ? 0 : end + 1));
    if (is_link || inside == git::kUnverifiedMark) return path;
    if (path == beneath(above, "config") && is_harmless_config(part, change)) return {};
    for (const std::string_view name : defaults_.protected_in_git) {
      if (is_within(inside, name)) return name == "hooks" ? path : beneath(above, name);
    }
  }
}

}  // namespace cordon::draft
