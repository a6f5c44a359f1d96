#include "cordon/view/root_builder.hpp"

#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include "cordon/confine/remedy.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/view/mount_calls.hpp"
#include "inside.hpp"
#include "root_parts.hpp"
#include "tree_copy.hpp"

namespace cordon::view {
namespace {

using policy::Mount;
using Kind = Mount::Kind;

/// Older kernels copy only from a mount that is attached, so the scratch file system goes over a
/// directory that every host has and that nothing more is needed from.
constexpr const char* kStagingPoint = "/dev";

/// Those of `paths` that lie in `tree`, as "/a/b" from there.
template <typename Paths>
std::set<std::string> paths_in(const std::string& tree, const Paths& paths) {
  std::set<std::string> found;
  for (const std::string& path : paths) {
    if (policy::is_within(path, tree)) found.insert(path.substr(tree.size()));
  }
  return found;
}

}  // namespace

std::optional<std::string> scratch_path(const policy::MountPlan& plan, const std::string& path) {
  const auto holder = std::find_if(plan.rbegin(), plan.rend(), [&](const Mount& mount) {
    return mount.kind != Kind::kDirectory && policy::is_within(path, mount.path);
  });
  if (holder->kind != Kind::kPrivate && holder->kind != Kind::kDiscard) return std::nullopt;
  return scratch_name(plan.rend() - holder - 1) + path.substr(holder->path.size());
}

RootBuilder::RootBuilder(const View& view, std::vector<sys::Fd> trees)
    : view_(view), trees_(std::move(trees)) {
  trees_.resize(view.plan.size());
}

void RootBuilder::open_host_trees() {
  confine::with_remedies(confine::Facility::kMount, [] {
    sys::check(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr),
               "make the mounts private");
  });
  for (std::size_t i = 0; i < trees_.size(); ++i) {
    const Mount& mount = view_.plan[i];
    if (!trees_[i] &&
        (mount.kind == Kind::kHost || mount.kind == Kind::kDiscard || is_kept(mount))) {
      trees_[i] = clone_host_tree(mount.source);
    }
  }
}

void RootBuilder::make_scratch(std::uint64_t size) {
  const std::string step = "mount a tmpfs";
  scratch_ = confine::with_remedies(confine::Facility::kMount, [&] {
    return new_mount("tmpfs",
                     {{"mode", "0755"}, {"size", size == 0 ? "50%" : std::to_string(size)}},
                     MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, step);
  });
  attach(scratch_.get(), {sys::open_at(AT_FDCWD, kStagingPoint, O_PATH).get()}, step);
}

std::string RootBuilder::add_to_scratch(mode_t mode, std::string name) {
  if (name.empty()) name = std::to_string(scratch_entries_++);
  sys::check(S_ISDIR(mode) ? ::mkdirat(scratch_.get(), name.c_str(), mode & ALLPERMS)
                           : ::mknodat(scratch_.get(), name.c_str(), mode, 0),
             "fill the sandbox's tmpfs");
  return name;
}

sys::Fd RootBuilder::new_scratch_entry(mode_t mode) {
  return sys::open_at(scratch_.get(), add_to_scratch(mode), O_PATH);
}

sys::Fd RootBuilder::empty_directory() { return new_scratch_entry(S_IFDIR | 0555); }

/// A link in the last place is opened itself, so that it can be mounted on.
sys::Fd RootBuilder::find(const std::string& path) const {
  return sys::open_at(root_.get(), '.' + path, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
}

/// A sandbox that shares a home could put a decoy in place of a mount there, and so get the mounts
/// beneath it left out. So within a home, the way starts at the last mount that was made.
sys::Fd RootBuilder::find_point(const std::string& path) {
  leave_all_but_ancestors_of(path);
  if (std::ranges::none_of(trail_, &OpenDirectory::is_kept)) return find(path);
  return sys::open_at(trail_.back().fd.get(), '.' + path.substr(trail_.back().path.size()),
                      O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
}

void RootBuilder::leave_directory() {
  if (trail_.back().to_seal) {
    mount_attr read_only{.attr_set = MOUNT_ATTR_RDONLY};
    sys::check(
        ::mount_setattr(trail_.back().fd.get(), "", AT_EMPTY_PATH, &read_only, sizeof read_only),
        "make the sandbox's own directories read-only");
  }
  trail_.pop_back();
}

void RootBuilder::leave_all_but_ancestors_of(const std::string& path) {
  while (!trail_.empty() && !policy::is_within(path, trail_.back().path)) leave_directory();
}

/// The plan lists a directory's descendants together, so one that isn't open yet is new, unless
/// it lies in a kept home.
int RootBuilder::own_directory(const std::string& path) {
  leave_all_but_ancestors_of(path);
  if (trail_.back().path != path) {
    const int parent = own_directory(policy::parent_of(path));
    const std::string name(policy::name_of(path));
    if (::mkdirat(parent, name.c_str(), 0755) != 0 && errno != EEXIST)
      sys::fail("make the directory " + path);
    sys::Fd opened =
        sys::open_at(parent, name, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    if (!opened) sys::fail("open the directory " + path);
    trail_.push_back({path, std::move(opened)});
  }
  return trail_.back().fd.get();
}

Place RootBuilder::make_point(const Mount& mount) {
  Place point{own_directory(policy::parent_of(mount.path)),
              std::string(policy::name_of(mount.path))};
  const char* name = point.name.c_str();
  const int result = mount.kind == Kind::kLink ? ::symlinkat(mount.source.c_str(), point.fd, name)
                     : mount.directory         ? ::mkdirat(point.fd, name, 0755)
                                               : ::mknodat(point.fd, name, S_IFREG, 0);
  if (result != 0 && errno != EEXIST) sys::fail("make " + mount.path);
  // A kept home has a stand-in there, so that the link lasts for this run only.
  if (result != 0 && mount.kind == Kind::kLink)
    mount_link(mount.source, point, "make " + mount.path);
  return point;
}

void RootBuilder::mount_link(const std::string& target, const Place& point,
                             const std::string& step) {
  const std::string name = std::to_string(scratch_entries_++);
  sys::check(::symlinkat(target.c_str(), scratch_.get(), name.c_str()), step);
  const sys::Fd link = sys::open_at(scratch_.get(), name, O_PATH | O_NOFOLLOW);
  attach(clone_tree({link.get()}, step).get(), point, step);
}

/// An overlay can't have such a layer, and the kernel would log each try as an error.
void RootBuilder::require_no_mounts_in(const std::string& layer, const std::string& step) const {
  for (const std::string& mount : view_.host_mounts) {
    if (mount != layer && policy::is_within(mount, layer)) sys::fail(step, EINVAL);
  }
}

/// An overlay marks a removed directory with an attribute, which a tmpfs lacks before Linux 6.6,
/// and it doesn't show the mounts in its tree. A copy does the same job more slowly.
sys::Fd RootBuilder::make_discarded(const Mount& mount, std::size_t index) {
  const sys::Fd lower = std::move(trees_[index]);
  const std::string step = "throw away the writes to " + mount.path;
  if (!mount.directory) {
    const std::string name = add_to_scratch(S_IFREG | 0600, scratch_name(index));
    copy_file(sys::open_at(AT_FDCWD, path_of(lower), O_RDONLY | O_NONBLOCK).get(),
              sys::open_at(scratch_.get(), name, O_WRONLY).get());
    return clone_tree({scratch_.get(), name}, step);
  }
  set_attributes(lower.get(), MOUNT_ATTR_RDONLY, 0, step);
  attach(lower.get(), {empty_directory().get()}, step);
  const sys::Fd upper =
      sys::open_at(scratch_.get(), add_to_scratch(S_IFDIR | 0755, scratch_name(index)), O_PATH);
  const sys::Fd work = new_scratch_entry(S_IFDIR | 0700);
  copy_chosen(lower.get(), upper.get(), paths_in(mount.source, view_.unmapped));
  try {
    require_no_mounts_in(mount.source, step);
    sys::check(::setxattr(path_of(work).c_str(), "user.cordon", "", 0, 0), step);
    return new_mount("overlay",
                     {{"lowerdir", path_of(lower)},
                      {"upperdir", path_of(upper)},
                      {"workdir", path_of(work)},
                      {"userxattr", ""}},
                     0, step);
  } catch (const sys::SetupError&) {
    add_to_scratch(S_IFREG, scratch_name(index) + kCopyMark);
    copy_tree(lower.get(), upper.get(), paths_in(mount.source, view_.scope.remote_mounts));
    return clone_tree({upper.get()}, step);
  }
}

sys::Fd RootBuilder::make_tree(const Mount& mount, std::size_t index, const Place& place) {
  const std::string step = "mount " + mount.path;
  const auto from_scratch = [&](mode_t mode) {
    return clone_tree({scratch_.get(), add_to_scratch(mode, scratch_name(index))}, step);
  };
  switch (mount.kind) {
    case Kind::kHost:
      return std::move(trees_[index]);
    case Kind::kDiscard:
      return make_discarded(mount, index);
    case Kind::kRebind:
      return clone_tree(place, step);
    case Kind::kPrivate:
      if (is_kept(mount)) return std::move(trees_[index]);
      return from_scratch(S_IFDIR | (mount.path == view_.real_home ? 0700 : 01777));
    case Kind::kEmpty:
      return from_scratch(S_IFDIR | 0755);
    case Kind::kBlank:
      return from_scratch(S_IFREG | 0400);
    case Kind::kUnreadable:
      return from_scratch(S_IFREG);
    case Kind::kProc:
      return confine::with_remedies(confine::Facility::kProcfs,
                                    [&] { return new_mount("proc", {}, kInert, step); });
    case Kind::kTerminals:
      return new_mount("devpts", {{"ptmxmode", "0666"}, {"mode", "0600"}, {"max", "256"}},
                       MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC, step);
    case Kind::kDirectory:
    case Kind::kLink:
      break;
  }
  return {};
}

void RootBuilder::restrict(int tree, const Mount& mount) {
  // These are made with all the attributes that they need.
  if (mount.kind == Kind::kProc || mount.kind == Kind::kTerminals) return;
  if (mount.kind == Kind::kPrivate && mount.executable && !is_kept(mount)) return;
  std::uint64_t set = MOUNT_ATTR_NOSUID;
  if (!policy::is_within(mount.path, "/dev")) set |= MOUNT_ATTR_NODEV;
  if (!mount.executable) set |= MOUNT_ATTR_NOEXEC;
  // An empty directory still has to take the mount points beneath it.
  if (!mount.writable && mount.kind != Kind::kEmpty) set |= MOUNT_ATTR_RDONLY;
  const bool exception = mount.kind == Kind::kRebind && mount.executable && !view_.programs.empty();
  set_attributes(tree, set, exception ? MOUNT_ATTR_NOEXEC : 0, "restrict " + mount.path);
}

void RootBuilder::place(const Mount& mount, std::size_t index) {
  if (!root_) {
    mount_at({scratch_.get(), add_to_scratch(S_IFDIR | 0555)}, mount, index);
  } else if (mount.kind == Kind::kDirectory) {
    own_directory(mount.path);
  } else if (mount.kind == Kind::kLink) {
    make_point(mount);
  } else if (mount.make_point) {
    mount_at(make_point(mount), mount, index);
  } else if (const sys::Fd point = find_point(mount.path)) {
    mount_at({point.get()}, mount, index);
  } else if (errno == EACCES) {
    throw sys::SetupError("mount " + mount.path,
                          "the command's user may not enter a directory above it",
                          "let that user in, or use --hide on that directory", EACCES);
  } else if (errno != ENOENT || mount.writable || mount.kind == Kind::kHost) {
    // Anything else that has gone since the survey needs no cover.
    sys::fail("mount " + mount.path);
  }
}

void RootBuilder::mount_at(const Place& point, const Mount& mount, std::size_t index) {
  sys::Fd tree = make_tree(mount, index, point);
  restrict(tree.get(), mount);
  attach(tree.get(), point, "mount " + mount.path);
  if (mount.path == "/") root_ = sys::duplicate(tree.get());
  if (!mount.directory) return;
  leave_all_but_ancestors_of(mount.path);
  trail_.push_back({mount.path, std::move(tree), mount.kind == Kind::kEmpty, is_kept(mount)});
}

void RootBuilder::assemble(const GeneratedFiles& files) {
  const mode_t callers_mask = ::umask(0);
  // The plan's mounts beneath /etc go on top of the generated files.
  bool etc_is_due = policy::shows_host(view_.plan, "/etc");
  for (std::size_t i = 0; i < view_.plan.size(); ++i) {
    const Mount& mount = view_.plan[i];
    if (etc_is_due && mount.path.starts_with("/etc/")) {
      replace_in_etc(files);
      etc_is_due = false;
    }
    place(mount, i);
  }
  if (etc_is_due) replace_in_etc(files);

  for (const auto& [name, text] : files.home) {
    if (const auto path = own_place(view_.plan, policy::join(view_.real_home, name)))
      add_own_file(*path, text);
  }
  for (const auto& [path, text] : view_.files) add_own_file(path, text);
  add_git_files();
  while (!trail_.empty()) leave_directory();
  ::umask(callers_mask);
}

void RootBuilder::mount_cgroup() {
  const std::string step = "mount /sys/fs/cgroup";
  if (const sys::Fd point = sys::open_at(AT_FDCWD, "/sys/fs/cgroup", O_PATH)) {
    attach(new_mount("cgroup2", {}, kInert | MOUNT_ATTR_RDONLY, step).get(), {point.get()}, step);
  }
}

void RootBuilder::pivot() {
  const std::string step = "leave the host's root";
  // With both arguments the same, the old root lands on top of the new one and needs no directory.
  sys::check(::fchdir(root_.get()), step);
  confine::with_remedies(confine::Facility::kMount,
                         [&] { sys::check(::syscall(SYS_pivot_root, ".", "."), step); });
  sys::check(::umount2(".", MNT_DETACH), step);
  root_.reset();
}

}  // namespace cordon::view
