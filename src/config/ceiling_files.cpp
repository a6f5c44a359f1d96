// The ceiling rules for paths and programs.

#include <fnmatch.h>

#include <map>
#include <ranges>

#include "ceiling_rules.hpp"
#include "cordon/config/paths.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/path_rules.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/trace.hpp"
#include "resolve_steps.hpp"

namespace cordon::config {

using policy::PathGrant;
using policy::WorkspaceMode;

namespace {

enum class Access { kNone, kRead, kWrite };

Access access_of(WorkspaceMode mode) {
  if (mode == WorkspaceMode::kNone) return Access::kNone;
  return mode == WorkspaceMode::kReadWrite ? Access::kWrite : Access::kRead;
}

/// What a set of grants allows of each path. Granting ~ doesn't grant ~/.ssh: secrets, the private
/// directories and the files that the host runs count only if they are granted by name.
class AccessMap {
 public:
  explicit AccessMap(const Surroundings& here) : defaults_(here.defaults) {
    for (const char* own : {"/dev", "/proc", "/run", "/sys", "/tmp", "/var/tmp"}) {
      set(follow_links(own), Access::kNone);
    }
    for (const std::string_view secret : defaults_.secrets) {
      const auto path = policy::expand_default(secret, here.home, here.environment);
      if (path) set(follow_links(*path), Access::kNone);
    }
  }

  void set(const std::string& real_path, Access access) { grants_[real_path] = access; }

  /// On one path, hide beats ro, which beats rw. `locate` says where a granted path lies.
  template <typename Locate>
  void add(const Layer& layer, Locate locate, const Surroundings& here) {
    for (const PathGrant& grant : layer.read_write) set(locate(grant.path), Access::kWrite);
    for (const PathGrant& grant : layer.discarded) set(locate(grant.path), Access::kRead);
    for (const PathGrant& grant : layer.read_only) set(locate(grant.path), Access::kRead);
    for (const PathGrant& grant : layer.hidden) {
      set(follow_links(absolute_path(grant.path, here.directory, here.home)), Access::kNone);
    }
  }

  /// A flag that names a protected path lifts its protection, so with `by_name` such a path is
  /// writable only if it was granted itself.
  Access at(const std::string& real_path, bool by_name = true) const {
    const auto* grant = policy::innermost(grants_, real_path, [](Access) { return true; });
    if (grant == nullptr) return Access::kNone;
    const auto& [path, access] = *grant;
    if (by_name && access == Access::kWrite && is_protected(real_path, path)) return Access::kRead;
    return access;
  }

 private:
  /// Whether a protected name, at any depth, lies on the way from `granted` down to `path`.
  bool is_protected(std::string path, const std::string& granted) const {
    for (; path != granted; path = policy::parent_of(path)) {
      const auto ends_in = [&](std::string_view name) {
        return ::fnmatch(policy::join("*", name).c_str(), path.c_str(), 0) == 0;
      };
      if (ends_in(".git") || std::ranges::any_of(defaults_.protected_paths, ends_in) ||
          std::ranges::any_of(defaults_.protected_in_home, ends_in)) {
        return true;
      }
    }
    return false;
  }

  const policy::Defaults& defaults_;
  std::map<std::string, Access> grants_;
};

}  // namespace

/// A ceiling's paths. They are relative to where cordon started, which no request can move.
class GrantedPaths {
 public:
  GrantedPaths(const Layer& grants, const Surroundings& here) : here_(here), access_(here) {
    // A command could have planted a link wherever it may write, and so moved the ceiling's grant.
    if (!here.is_too_wide(here.directory)) distrusted_.push_back(here.directory);
    for (const PathGrant& grant : grants.read_write)
      distrusted_.push_back(follow_links(absolute(grant.path)));
    if (grants.directory) distrusted_.push_back(follow_links(absolute(grants.directory->value)));

    workspace_ = grants.directory ? locate(grants.directory->value) : here.directory;
    if (grants.repo && grants.repo->value) {
      workspace_ = enclosing_repository(workspace_, here).top;
      if (!here.is_too_wide(workspace_)) distrusted_.push_back(workspace_);
    }
    if (grants.workspace_mode() != WorkspaceMode::kNone &&
        (grants.directory || !here.is_too_wide(workspace_))) {
      access_.set(workspace_, access_of(grants.workspace_mode()));
    }
    access_.add(grants, [&](const std::string& path) { return locate(path); }, here);
  }

  const std::string& workspace() const { return workspace_; }
  bool allow(const std::string& path, Access needed, bool by_name = true) const {
    return access_.at(follow_links(path), by_name) >= needed;
  }
  std::string absolute(const std::string& path) const {
    return absolute_path(path, here_.directory, here_.home);
  }
  /// Where the path leads, or else the first link on the way that a command could have made.
  std::string locate(const std::string& path) const {
    const std::string written = absolute(path);
    for (const sys::Trace::Link& link : sys::Tracer().trace(written).links) {
      const auto holds_it = [&](const std::string& tree) {
        return policy::is_within(link.path, tree);
      };
      if (std::ranges::any_of(distrusted_, holds_it)) return link.path;
    }
    return follow_links(written);
  }

 private:
  const Surroundings& here_;
  std::vector<std::string> distrusted_;
  std::string workspace_;
  AccessMap access_;
};

namespace {

const GrantedPaths& paths_of(CeilingCheck& check) {
  if (!check.paths) check.paths = std::make_shared<GrantedPaths>(check.grants, check.here);
  return *check.paths;
}

[[noreturn]] void refuse_path(const CeilingCheck& check, const PathGrant& grant) {
  const std::string real = follow_links(grant.path);
  check.refuse(grant.path, grant.origin, real == grant.path ? "" : "it leads to " + real);
}

/// For paths that only the same list of the ceiling's can grant.
void bound_by_list(CeilingCheck& check, std::vector<PathGrant> Layer::* list) {
  for (const PathGrant& grant : check.request.*list) {
    const auto covers = [&](const PathGrant& granted) {
      return policy::is_within(follow_links(grant.path), paths_of(check).locate(granted.path));
    };
    if (std::ranges::none_of(check.grants.*list, covers)) refuse_path(check, grant);
  }
}

/// The sandbox shows each directory on the command's PATH, and the installation around a bin/.
/// Returns the first of those that the ceiling doesn't grant.
std::optional<std::string> shown_by_search_path(const Layer& request, const Layer& grants,
                                                const GrantedPaths& paths,
                                                const Surroundings& here) {
  const auto asked = request.set.find("PATH");
  if (asked == request.set.end() || grants.set.contains("PATH")) return std::nullopt;
  const auto callers = here.environment.find("PATH");
  const std::string usual = ":" + (callers == here.environment.end() ? "" : callers->second) + ":";
  for (const auto part : std::views::split(asked->second.value, ':')) {
    const std::string entry(part.begin(), part.end());
    if (!entry.starts_with('/') || usual.find(":" + entry + ":") != std::string::npos) continue;
    std::string real = follow_links(entry);
    const auto holds_it = [&](std::string_view tree) { return policy::is_within(real, tree); };
    const auto hides_it = [&](const PathGrant& grant) {
      return holds_it(follow_links(paths.absolute(grant.path)));
    };
    const bool shown_anyway = std::ranges::any_of(here.defaults.system, holds_it) &&
                              std::ranges::none_of(grants.hidden, hides_it);
    if (shown_anyway) continue;
    if (!paths.allow(real, Access::kRead)) return real;
    std::string prefix = policy::parent_of(real);
    if (policy::name_of(real) == "bin" && !paths.allow(prefix, Access::kRead)) return prefix;
  }
  return std::nullopt;
}

}  // namespace

void bound_directory(CeilingCheck& check) {
  const GrantedPaths& paths = paths_of(check);
  const auto& [directory, origin, implied] = *check.request.directory;
  // bound_workspace, which comes next, allows no mode wider than the ceiling's.
  const Access needed =
      std::min(access_of(check.request.workspace_mode()), access_of(check.grants.workspace_mode()));
  if (directory != paths.workspace() && !paths.allow(directory, needed)) {
    check.refuse(directory, origin);
  }
}

void bound_workspace(CeilingCheck& check) {
  using enum WorkspaceMode;
  check.bound_choice(check.request.workspace, check.grants.workspace_mode(),
                     {kNone, kReadOnly, kDiscard, kReview, kReadWrite});
  check.fill_in(&Layer::workspace);
}

void bound_reads(CeilingCheck& check) {
  for (const PathGrant& grant : check.request.read_only) {
    if (!paths_of(check).allow(grant.path, Access::kRead)) refuse_path(check, grant);
  }
}

/// The host's files stay as they are, so it takes no more than reading does.
void bound_discards(CeilingCheck& check) {
  for (const PathGrant& grant : check.request.discarded) {
    if (!paths_of(check).allow(grant.path, Access::kRead)) refuse_path(check, grant);
  }
}

/// A ceiling's read-only paths also stay read-only inside a directory that the run may write.
void bound_writes(CeilingCheck& check) {
  Layer& request = check.request;
  for (const PathGrant& grant : request.read_write) {
    if (!paths_of(check).allow(grant.path, Access::kWrite)) refuse_path(check, grant);
  }
  AccessMap asked(check.here);
  asked.set(request.directory->value, access_of(request.workspace_mode()));
  asked.add(request, follow_links, check.here);
  for (const PathGrant& grant : check.grants.read_only) {
    const std::string path = paths_of(check).locate(grant.path);
    if (asked.at(path, false) == Access::kWrite)
      request.read_only.push_back({path, grant.origin, true});
  }
  for (const PathGrant& grant : check.grants.discarded) {
    const std::string path = paths_of(check).locate(grant.path);
    if (asked.at(path, false) == Access::kWrite)
      request.discarded.push_back({path, grant.origin, true});
  }
}

void add_ceilings_hidden(CeilingCheck& check) {
  for (const PathGrant& grant : check.grants.hidden) {
    hide_from_each(check.request, grant, check.here.directory, check.here);
  }
  for (const policy::Secret& secret : check.grants.secrets) {
    if (secret.file.empty() || hostfs::descriptor_named(secret.file)) continue;
    const std::string path = absolute_path(secret.file, check.here.directory, check.here.home);
    check.request.hidden.push_back({path, secret.origin, true});
  }
}

void bound_sockets(CeilingCheck& check) { bound_by_list(check, &Layer::sockets); }

void bound_devices(CeilingCheck& check) { bound_by_list(check, &Layer::devices); }

void bound_programs(CeilingCheck& check) {
  Many<std::string> granted = check.grants.programs;
  for (auto& [program, origin, implied] : granted) {
    if (program.find('/') != std::string::npos) program = paths_of(check).absolute(program);
  }
  check.bound_filter(check.request.programs, granted, std::ranges::equal_to());
}

void bound_search_path(CeilingCheck& check) {
  if (auto shown = shown_by_search_path(check.request, check.grants, paths_of(check), check.here)) {
    check.refuse("PATH", check.request.set.at("PATH").origin, "that would show " + *shown);
  }
}

bool may_read(const std::string& file, CeilingCheck& check) {
  // Joined as the kernel did when the file was read: ".." after a link is not taken as text.
  const std::string path = file.starts_with('/') ? file : policy::join(check.here.directory, file);
  return paths_of(check).allow(path, Access::kRead);
}

const Ceiling* ceiling_against_sharing(const std::string& directory, WorkspaceMode mode,
                                       const std::vector<Ceiling>& ceilings,
                                       const Surroundings& here) {
  for (const Ceiling& ceiling : ceilings) {
    if (!GrantedPaths(ceiling.grants, here).allow(directory, access_of(mode), false))
      return &ceiling;
  }
  return nullptr;
}

void bound_untrusted_path(const Layer& request, const Surroundings& here) {
  const auto path = request.set.find("PATH");
  if (path == request.set.end() || path->second.file.empty()) return;
  if (!here.files->is_distrusted(sys::real_path(path->second.file).value_or("/"))) return;
  Layer named = request;
  named.set.clear();
  if (const auto shown = shown_by_search_path(request, named, GrantedPaths(named, here), here)) {
    throw policy::Invalid(
        "PATH (" + path->second.origin + ") would show " + *shown +
        ", and a sandboxed command could have written that; if it is right, add --ro " + *shown);
  }
}

}  // namespace cordon::config
