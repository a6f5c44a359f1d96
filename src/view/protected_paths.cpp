#include "cordon/view/protected_paths.hpp"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>

#include "cordon/git/config.hpp"
#include "cordon/git/repository.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/trace.hpp"
#include "inside.hpp"

namespace cordon::view {
namespace {

using policy::is_within;
using policy::join;
using Entries = std::vector<sys::DirectoryEntry>;

/// How many names are read from one directory.
constexpr std::size_t kMaxEntries = 100'000;
/// How many of a tree's subdirectories are looked into for repositories of their own.
constexpr std::size_t kMaxSubdirectories = 4096;
/// Past this many submodules and worktrees, the directory that holds the rest is protected whole.
constexpr std::size_t kMaxGitDirectories = 2048;
/// In a git directory, these hold many entries and no other repository.
constexpr std::string_view kGitStores[] = {"objects", "refs", "logs", "hooks", "lfs", "rr-cache"};

constexpr const char* kRemote = "cordon doesn't search a FUSE or network mount";

struct Listing {
  Entries entries;
  bool is_whole = false;
};

class Finder {
 public:
  Finder(const policy::Defaults& defaults, const ProtectedScope& scope)
      : defaults_(defaults), scope_(scope), tracer_(local_tracer(scope.remote_mounts)) {
    // The user's own settings are read wherever they are.
    sys::Tracer anywhere;
    global_ = references_of(anywhere, scope.git_configs);
  }

  /// The user's own settings may live in a writable tree, as they do in a checkout of dotfiles.
  void add_global_settings() {
    for (const std::string& file : scope_.git_configs) add(file);
    for (const std::string& file : global_.includes) add(file);
    for (const std::string& value : global_.hook_directories) {
      if (value.starts_with('/') || value.starts_with("~/")) add_hooks(value, "/");
    }
  }

  void add_tree(const std::string& tree) {
    const Listing listing = list(tree);
    const std::vector<std::string> subdirectories = subdirectories_of(tree, listing.entries);
    for (const std::string_view name : defaults_.protected_paths) {
      if (name.starts_with("*/")) {
        for (const std::string& directory : subdirectories) {
          if (may_have(directory, name.substr(2))) add(join(directory, name.substr(2)));
        }
      } else {
        add_matches(tree, listing, name);
      }
    }
    if (is_within(scope_.home, tree)) {
      for (const std::string_view name : defaults_.protected_in_home) add(join(scope_.home, name));
    }
    add_enclosing_checkout(tree);
    add_checkout(tree);
    for (const std::string& directory : subdirectories) {
      if (may_have(directory, ".git")) add_checkout(directory);
    }
    if (git::is_git_directory(tree)) add_git_directory(tree, std::nullopt);
  }

  void add_git_directory(const std::string& git, std::optional<std::string> checkout) {
    if (!found_.git_directories.insert(git).second) return;
    if (!checkout) checkout = git::claimed_checkout(tracer_, git);
    // With its checkout out of view, `git gc` would take a worktree for deleted and remove it.
    const bool is_worktree = policy::name_of(policy::parent_of(git)) == "worktrees";
    if (is_worktree && checkout && !is_writable(tracer_.trace(*checkout).path)) return add(git);

    for (const std::string_view name : defaults_.protected_in_git) add(join(git, name));
    add(join(git, git::kUnverifiedMark));
    if (checkout && !is_named_by_rw(git)) add_pointer(*checkout);
    const git::References own =
        add_named_by({join(git, "config"), join(git, "config.worktree")}, checkout);
    found_.includes.insert(own.includes.begin(), own.includes.end());
    add_linked_hooks(join(git, "hooks"));
    add_nested(join(git, "modules"));
    add_nested(join(git, "worktrees"));
  }

  ProtectedPaths take() { return std::move(found_); }

 private:
  void cut_short(const std::string& where, const std::string& why) {
    found_.gaps.push_back("hooks and settings in " + where + " may be writable: " + why +
                          "; protect them with --ro");
  }

  bool is_remote(const std::string& path) { return tracer_.trace(path).error == EREMOTE; }
  bool exists(const std::string& path) { return tracer_.trace(path).error == 0; }

  /// One call for each of thousands of subdirectories, which is much quicker than a trace.
  bool may_have(const std::string& directory, std::string_view name) const {
    const std::string path = join(directory, name);
    struct stat status = {};
    return std::ranges::count(scope_.remote_mounts, path) > 0 ||
           ::lstat(path.c_str(), &status) == 0 || errno != ENOENT;
  }

  Listing list(const std::string& directory) {
    if (!exists(directory)) return {};
    std::optional<Entries> entries = sys::list_directory(directory, kMaxEntries);
    if (!entries) {
      if (errno == EACCES) add(directory);
      return {};
    }
    const bool is_whole = entries->size() < kMaxEntries;
    if (!is_whole) cut_short(directory, "it has over " + std::to_string(kMaxEntries) + " entries");
    return {std::move(*entries), is_whole};
  }

  std::vector<std::string> subdirectories_of(const std::string& tree, const Entries& entries) {
    std::vector<std::string> found;
    for (const sys::DirectoryEntry& entry : entries) {
      if (entry.type != DT_DIR || entry.name == ".git") continue;
      std::string path = join(tree, entry.name);
      if (std::ranges::count(scope_.remote_mounts, path) > 0) {
        cut_short(path, kRemote);
      } else {
        found.push_back(std::move(path));
      }
    }
    if (found.size() > kMaxSubdirectories) {
      cut_short("the subdirectories of " + tree,
                "only " + std::to_string(kMaxSubdirectories) + " were searched");
      std::ranges::sort(found);
      found.resize(kMaxSubdirectories);
    }
    return found;
  }

  /// `pattern` is a relative path whose names may hold * and ?. Most match nothing, and comparing
  /// them with the directory's entries is quicker than asking the kernel about each.
  void add_matches(const std::string& directory, const Listing& listing, std::string_view pattern) {
    const std::string first(pattern.substr(0, pattern.find('/')));
    const auto descend = [&](const std::string& name) {
      const std::string path = join(directory, name);
      if (first.size() == pattern.size()) return add(path);
      add_matches(path, list(path), pattern.substr(first.size() + 1));
    };
    const bool is_literal = first.find_first_of("*?") == std::string::npos;
    if (is_literal && !listing.is_whole) return descend(first);
    for (const sys::DirectoryEntry& entry : listing.entries) {
      // Most names differ from a pattern at once.
      if (first[0] != entry.name[0] && first[0] != '*' && first[0] != '?') continue;
      if (is_literal ? entry.name == first : ::fnmatch(first.c_str(), entry.name.c_str(), 0) == 0) {
        descend(entry.name);
      }
    }
  }

  /// A path that can't be looked at counts as present: its directory may be opened up later.
  void add(const std::string& path) {
    const sys::Trace trace = tracer_.trace(path);
    const bool dangles = trace.links.size() > tracer_.trace(policy::parent_of(path)).links.size();
    if (trace.error != 0 && trace.error != EACCES && !dangles) return;
    // Whether the command could change what is there, or where the path leads.
    const auto writable = [&](const std::string& place) { return is_writable(place); };
    if (!is_named_by_rw(path) &&
        (writable(trace.path) ||
         std::ranges::any_of(trace.links, writable, &sys::Trace::Link::path))) {
      found_.paths.insert(path);
    }
  }

  bool is_named_by_rw(const std::string& path) const {
    return std::ranges::any_of(scope_.named_by_rw, [&](const std::string& named) {
      const std::string_view name = policy::name_of(named);
      const bool lifts_all = name == ".git" || name == ".husky";
      return path == named || (lifts_all && is_within(path, named));
    });
  }

  bool is_writable(const std::string& place) const {
    const auto holds = [&](const std::string& tree) { return is_within(place, tree); };
    return std::ranges::any_of(scope_.trees, holds) ||
           std::ranges::any_of(scope_.git_directories, holds);
  }

  /// A `.git` that is a file or a link. A directory is pinned as an ancestor of its config.
  void add_pointer(const std::string& checkout) {
    const std::string entry = join(checkout, ".git");
    if (const sys::Trace found = tracer_.trace(entry); found.error == 0 && !found.is_directory()) {
      add(entry);
    }
  }

  void add_checkout(const std::string& checkout) {
    const std::string entry = join(checkout, ".git");
    const sys::Trace found = tracer_.trace(entry);
    if (found.error == 0 && found.is_directory()) return add_git_directory(entry, checkout);
    const auto git =
        found.error == 0 ? git::follow_pointer(tracer_, entry, git::kPointerPrefix) : std::nullopt;
    if (!git && found.error == 0 && errno == EREMOTE) cut_short(checkout, kRemote);
    if (!git || !is_named_by_rw(*git)) add(entry);
    if (git) add_git_directory(*git, checkout);
  }

  /// A repository above the tree is out of view, but may keep its hooks within it.
  void add_enclosing_checkout(std::string checkout) {
    std::string entry;
    do {
      if (checkout == "/") return;
      checkout = policy::parent_of(checkout);
      entry = join(checkout, ".git");
    } while (!exists(entry));
    const std::string git =
        git::follow_pointer(tracer_, entry, git::kPointerPrefix).value_or(entry);
    const std::string common = git::follow_pointer(tracer_, join(git, "commondir")).value_or(git);
    add_named_by({join(common, "config"), join(git, "config.worktree")}, checkout);
    add_linked_hooks(join(common, "hooks"));
  }

  git::References references_of(sys::Tracer& tracer, std::vector<std::string> configs) {
    git::References references = git::references_of(tracer, std::move(configs), scope_.home);
    if (!references.unread.empty()) {
      cut_short("what " + references.unread + " names",
                is_remote(references.unread) ? kRemote : "it is too large, or included too deeply");
    }
    return references;
  }

  git::References add_named_by(std::vector<std::string> configs,
                               const std::optional<std::string>& checkout) {
    git::References own = references_of(tracer_, std::move(configs));
    for (const std::string& file : own.includes) add(file);
    if (!checkout) return own;
    for (const git::References* references : {&own, &global_}) {
      for (const std::string& value : references->hook_directories) add_hooks(value, *checkout);
    }
    return own;
  }

  void add_hooks(const std::string& value, const std::string& checkout) {
    const std::string hooks = git::config_path(value, checkout, scope_.home);
    add(hooks);
    add_linked_hooks(hooks);
  }

  /// A hook is often a link to a script in the checkout.
  void add_linked_hooks(const std::string& hooks) {
    for (const sys::DirectoryEntry& entry : list(hooks).entries) {
      if (entry.type == DT_LNK) add(join(hooks, entry.name));
    }
  }

  /// A submodule's name may hold slashes, so its git directory lies at any depth. A directory on
  /// the way may have been made to look like one itself.
  void add_nested(const std::string& directory, bool in_git_directory = false) {
    if (is_remote(directory)) return add(directory);
    const auto entries = sys::list_directory(directory, kMaxGitDirectories + 1);
    if (!entries || entries->size() > kMaxGitDirectories) return add(directory);
    for (const sys::DirectoryEntry& entry : *entries) {
      if (entry.type != DT_DIR && entry.type != DT_LNK) continue;
      if (in_git_directory && std::ranges::count(kGitStores, entry.name) > 0) continue;
      if (++nested_ > kMaxGitDirectories) return add(directory);
      const std::string child = join(directory, entry.name);
      // A way that the tracer can't follow, git may.
      const auto may_hold = [&](std::string_view name) {
        const int error = tracer_.trace(join(child, name)).error;
        return error == 0 || error == EREMOTE || error == ENAMETOOLONG;
      };
      const bool is_record = may_hold("HEAD") || may_hold("config") || may_hold("gitdir");
      if (is_remote(child)) add(child);
      if (is_record) {
        if (is_writable(child)) found_.records.insert(child);
        add_git_directory(child, std::nullopt);
      }
      if (entry.type == DT_DIR) add_nested(child, is_record);
    }
  }

  const policy::Defaults& defaults_;
  const ProtectedScope& scope_;
  ProtectedPaths found_;
  sys::Tracer tracer_;
  git::References global_;
  std::size_t nested_ = 0;
};

}  // namespace

ProtectedPaths find_protected_paths(const policy::Defaults& defaults, const ProtectedScope& scope) {
  Finder finder(defaults, scope);
  finder.add_global_settings();
  for (const std::string& tree : scope.trees) finder.add_tree(tree);
  for (const std::string& git : scope.git_directories) finder.add_git_directory(git, std::nullopt);
  return finder.take();
}

}  // namespace cordon::view
