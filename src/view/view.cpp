#include "cordon/view/view.hpp"

#include <algorithm>

#include "callers_tools.hpp"
#include "conceal.hpp"
#include "cordon/confine/landlock.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/split.hpp"
#include "devices.hpp"
#include "drafts.hpp"
#include "git_support.hpp"
#include "home_view.hpp"
#include "own_directories.hpp"
#include "programs.hpp"
#include "survey.hpp"
#include "tree_scan.hpp"
#include "withhold.hpp"

namespace cordon::view {
namespace {

using policy::is_within;
using policy::join;
using policy::PathGrant;
using policy::WorkspaceMode;
using Want = Survey::Want;

class ViewPlanner {
 public:
  ViewPlanner(const ViewRequest& request, const confine::Identity& identity)
      : request_(request),
        files_(request.policy.files),
        survey_(request.defaults, request.caller, identity, request.files),
        concealment_(request, survey_),
        tools_(request, survey_, view_) {}

  View plan() {
    view_.home = survey_.home_name();
    view_.real_home = view_.scope.home = survey_.home();

    view_.workspace = files_.directory;
    ::clock_gettime(CLOCK_REALTIME_COARSE, &view_.planned_at);

    add_lasting_home(request_, survey_, view_);
    add_workspace();
    add_grants();
    avoid_remote_mounts();
    add_own_directories(survey_, std::ranges::count(granted_, "/") > 0);
    show_defaults();
    withhold(request_, survey_, view_);
    show_callers_home(request_, survey_, view_, granted_);
    tools_.add_wishes();
    support_git(request_, survey_, view_);
    support_drafts(request_, survey_, view_);
    if (!files_.programs.empty())
      allow_programs(survey_, files_.programs, tools_.search_path(), view_);

    replan();
    if (tools_.adjust_to_plan()) replan();
    if (concealment_.hide(view_.plan)) replan();
    if (survey_.identity().keeps_root_uid()) hide_root_only_files();
    if (!confine::Landlock::current().guards_sockets()) hide_host_sockets();
    finish_git_support(request_, survey_, view_);
    choose_directory();
    tools_.finish();
    add_home_files(request_, view_);
    list_mounted_files();
    return std::move(view_);
  }

 private:
  void replan() {
    view_.plan = policy::plan_mounts(
        concealment_.filter(wishes_with_drafts(request_, survey_, view_)), files_.programs.empty());
  }

  static bool is_kernels(const std::string& path) {
    return is_within(path, "/proc") || is_within(path, "/sys") ||
           (is_within(path, "/dev") && !is_within(path, "/dev/shm"));
  }

  /// cordon couldn't find what to hide or protect in it, and the command could open it up again.
  static void refuse_if_closed(const sys::Trace& found) {
    if (!found.is_closed_by_owner()) return;
    throw sys::SetupError("search " + found.path + " for secrets and hooks",
                          "it is closed to you, and a sandboxed command could have closed it",
                          "run chmod u+rx " + found.path);
  }

  bool is_kept_home(const sys::Trace& found) const {
    return found.path == survey_.home() && keeps_whole_home(view_);
  }

  void grant(Want want, const sys::Trace& found) {
    if (want != Want::kRead) refuse_if_closed(found);
    const bool shared = std::ranges::count(request_.defaults.shared_trees, found.path) > 0;
    if (!is_kept_home(found)) survey_.grant(want, found, !shared && !is_kernels(found.path));
    granted_.push_back(found.path);
    if (is_kernels(found.path) && is_within(found.path, "/dev")) add_device(want, found.path);
  }

  void add_device(Want want, const std::string& path) {
    if (want == Want::kRead && !confine::Landlock::current().guards_files()) {
      throw sys::SetupError("make " + path + " read-only",
                            "only Landlock can stop writes to a device",
                            "enable Landlock (see `cordon doctor`), or grant it with --rw");
    }
    view_.devices[path] = want == Want::kWrite;
  }

  void avoid_remote_mounts() {
    std::vector<std::string> needed = granted_;
    needed.insert(needed.end(), view_.sockets.begin(), view_.sockets.end());
    // A link on PATH may lead anywhere, but a directory that PATH itself names is wanted.
    for (const std::string_view entry : sys::split(tools_.search_path(), ':'))
      needed.emplace_back(entry);
    for (const std::string_view pattern : request_.defaults.system)
      needed.push_back(survey_.expand(pattern).value_or("/"));
    const std::vector<HostMount> mounts = read_mounts();
    for (const HostMount& mount : mounts) view_.host_mounts.push_back(mount.path);
    survey_.avoid_remote_mounts(mounts, needed);
    view_.scope.remote_mounts = survey_.remote_mounts();

    for (const std::string& mount : survey_.remote_mounts()) {
      const auto holds_it = [&](const std::string& tree) { return is_within(mount, tree); };
      const bool is_copied =
          files_.workspace == WorkspaceMode::kDiscard || !request_.drafts.empty();
      const bool in_workspace = is_copied && !too_wide_ && holds_it(files_.directory);
      if (!in_workspace && std::ranges::none_of(discarded_, holds_it)) continue;
      survey_.add({Want::kRead, mount, true, false, mount});
      const char* mode = request_.drafts.empty() ? "--workspace discard" : "--workspace review";
      view_.notes.push_back(mount + " is read-only: " + (in_workspace ? mode : "--discard") +
                            " doesn't copy a FUSE or network mount");
    }
    if (survey_.identity().switches_ids() && !request_.policy.user) map_other_owners();
  }

  /// For root: a mount's ids are mapped for one owner, so each other owner needs a mount.
  void map_other_owners() {
    if ((files_.workspace != WorkspaceMode::kReadWrite && request_.drafts.empty()) || too_wide_)
      return;
    for (const std::string& path : find_changes_of_owner(survey_, files_.directory))
      survey_.add({Want::kRemap, path});
  }

  void add_workspace() {
    const std::string& directory = files_.directory;
    too_wide_ = survey_.is_too_wide(directory) || is_kernels(directory);
    if (too_wide_) return;
    survey_.add_writable(directory);
    if (files_.workspace == WorkspaceMode::kNone) return;

    const bool keeps_writes = files_.workspace == WorkspaceMode::kReadWrite;
    const Want want = keeps_writes || request_.drafts.contains(directory) ? Want::kWrite
                      : files_.workspace == WorkspaceMode::kReadOnly      ? Want::kRead
                                                                          : Want::kDiscard;
    grant(want, locate({directory, "the workspace"}).value());
    const std::optional<std::string>& git = files_.repository;
    if (git) grant(want, locate({*git, "the repository"}).value());
    if (!keeps_writes) return;
    view_.scope.trees.push_back(directory);
    if (git) {
      survey_.add_writable(*git);
      view_.scope.git_directories.push_back(*git);
    }
  }

  std::optional<sys::Trace> locate(const PathGrant& named) {
    const std::string step = "show " + named.path + " (" + named.origin + ")";
    sys::Trace found = survey_.trace(named.path);
    if (found.error == ENOENT && named.optional) return std::nullopt;
    if (found.error != 0) {
      throw sys::SetupError(step, sys::error_text(found.error), "create it, or mend the path");
    }
    if (const sys::Trace::Link* link = survey_.files().escaping_link(found)) {
      throw sys::SetupError(step,
                            "the link " + link->path + " leads to " + found.path +
                                ", and a sandboxed command could have planted it",
                            "if that is what you mean, name that path itself");
    }
    if (concealment_.covers(found.path)) {
      throw sys::SetupError(step, "that directory is cordon's own, and no sandbox may see it",
                            "leave it out; to use a home, add --home NAME");
    }
    if (is_within(found.path, "/proc") || found.path == "/dev" ||
        is_within(found.path, "/dev/pts")) {
      throw sys::SetupError(step, "the sandbox has its own", "leave it out, or name one device");
    }
    return found;
  }

  void discard(const PathGrant& named, const sys::Trace& found) {
    const bool holds_home = is_within(survey_.home(), found.path);
    if (is_kernels(found.path) || (!found.is_directory() && !S_ISREG(found.status.st_mode)) ||
        (holds_home && (found.path != survey_.home() || view_.kept_home))) {
      throw sys::SetupError("throw away the writes to " + named.path + " (" + named.origin + ")",
                            holds_home ? "the sandbox has a HOME of its own there"
                                       : "it is not a plain file or directory",
                            holds_home ? "name a directory that doesn't hold HOME" : "use --ro");
    }
    grant(Want::kDiscard, found);
    discarded_.push_back(found.path);
  }

  void add_grants() {
    for (const PathGrant& named : files_.read_write) {
      const sys::Trace found = survey_.trace(named.path);
      if (found.error == 0 && found.path != "/") survey_.add_writable(found.path);
    }
    for (const PathGrant& named : files_.read_write) {
      const std::optional<sys::Trace> found = locate(named);
      if (!found || request_.drafts.contains(found->path)) continue;
      grant(Want::kWrite, *found);
      // Naming a source forces a separate mount, whose ids can be mapped for this path's owner.
      if (survey_.identity().switches_ids() && !is_kept_home(*found) &&
          survey_.is_writable(policy::parent_of(found->path)) &&
          found->status.st_uid != survey_.trace(policy::parent_of(found->path)).status.st_uid) {
        survey_.add({Want::kWrite, found->path, found->is_directory(), true, found->path});
      }
      view_.scope.named_by_rw.push_back(found->path);
      if (found->is_directory()) view_.scope.trees.push_back(found->path);
    }
    for (const PathGrant& named : files_.read_only) {
      if (const auto found = locate(named)) grant(Want::kRead, *found);
    }
    for (const PathGrant& named : files_.devices) {
      if (const auto found = locate(named)) share_device(*found, named.origin, survey_, view_);
    }
    if (files_.gpu) share_gpus(request_, survey_, view_);
    for (const PathGrant& named : files_.sockets) {
      const std::optional<sys::Trace> found = locate(named);
      if (!found) continue;
      if (!S_ISSOCK(found->status.st_mode) && !found->is_directory()) {
        throw sys::SetupError("allow " + named.path + " (" + named.origin + ")",
                              "it is not a socket", "use --ro or --rw for a file");
      }
      // Connecting needs no writable mount.
      survey_.grant(Want::kRead, *found, true);
      view_.sockets.push_back(found->path);
    }
    for (const PathGrant& named : files_.discarded) {
      if (const auto found = locate(named)) discard(named, *found);
    }
  }

  void show_defaults() {
    for (const std::string_view pattern : request_.defaults.system) {
      if (const auto path = survey_.expand(pattern)) survey_.show(*path);
    }
  }

  void hide_all(const std::vector<std::string>& paths) {
    for (const std::string& path : paths) {
      const bool named = std::ranges::count(granted_, path) > 0 || path == survey_.home();
      if (!named || S_ISSOCK(survey_.trace(path).status.st_mode))
        survey_.restrict(Want::kHide, path);
    }
    if (!paths.empty()) replan();
  }

  void hide_root_only_files() {
    hide_all(find_root_only_files(survey_, view_.plan));
    view_.gaps.push_back(
        {"ids can't be mapped here, so the command has root's uid on the host and may read "
         "root-only files that a short search missed; use --user UID, or start as an ordinary "
         "user"});
  }

  void hide_host_sockets() {
    auto [sockets, cut_short] = find_host_sockets(survey_, view_.plan, granted_);
    if (!cut_short.empty()) {
      view_.gaps.push_back({"a container's Unix socket deep in " + cut_short.front() +
                                " could be reached: the search for sockets was cut short",
                            false});
    }
    std::erase_if(sockets, [&](const std::string& socket) {
      return std::ranges::any_of(view_.sockets,
                                 [&](const auto& allowed) { return is_within(socket, allowed); });
    });
    hide_all(sockets);
  }

  void choose_directory() {
    const bool wanted = files_.workspace != WorkspaceMode::kNone;
    const bool named = std::ranges::any_of(
        granted_, [&](const std::string& tree) { return is_within(files_.directory, tree); });
    const bool shown = named && policy::shows_host(view_.plan, files_.directory);
    view_.directory = shown ? files_.start.value_or(files_.directory) : view_.home;
    if (wanted && (files_.directory == "/tmp" || files_.directory == "/var/tmp")) {
      view_.notes.push_back("the workspace is the host's whole " + files_.directory +
                            "; start in a directory of its own to keep the rest private");
    }
    if (wanted && too_wide_ && !named) {
      view_.notes.push_back("no workspace: " + files_.directory +
                            " is too wide to share by default; start in a project's directory, "
                            "or share it with --rw .");
    }
  }

  void list_mounted_files() {
    using Kind = policy::Mount::Kind;
    for (const policy::Mount& mount : view_.plan) {
      const bool shares_file = mount.kind == Kind::kHost && mount.writable && !mount.directory;
      const bool restricts = !mount.make_point && !mount.writable && mount.path != "/" &&
                             !is_kernels(mount.path) &&
                             (mount.kind != Kind::kRebind || survey_.is_writable(mount.path));
      const sys::Trace found =
          shares_file || restricts ? survey_.trace(mount.path) : sys::Trace{.error = ENOENT};
      if (found.error != 0 || !found.links.empty() || S_ISSOCK(found.status.st_mode)) continue;
      view_.mounted_files.push_back(
          {mount.path, {found.status.st_dev, found.status.st_ino}, shares_file});
    }
  }

  const ViewRequest& request_;
  const policy::FilePolicy& files_;
  Survey survey_;
  Concealment concealment_;
  View view_;
  CallersTools tools_;
  std::vector<std::string> granted_;
  std::vector<std::string> discarded_;
  bool too_wide_ = false;
};

}  // namespace

View plan_view(const ViewRequest& request, const confine::Identity& identity) {
  return ViewPlanner(request, identity).plan();
}

}  // namespace cordon::view
