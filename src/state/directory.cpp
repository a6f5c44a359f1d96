#include "cordon/state/directory.hpp"

#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "cordon/policy/path.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/state/runtime_directory.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"
#include "cordon/sys/trace.hpp"

namespace cordon::state {
namespace {

constexpr const char* kBeneathHome = "/.local/state/cordon";

/// The variable's value with `rest` after it, or "" unless the value is an absolute path.
std::string beneath(const policy::Environment& caller, std::string_view variable,
                    const char* rest) {
  const auto found = caller.find(variable);
  return found != caller.end() && found->second.starts_with('/') ? found->second + rest : "";
}

sys::Fd open_directory(int base, const std::string& path, int flags = O_RDONLY) {
  return sys::open_at(base, path, flags | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
}

void make_private(const Directory& directory, const std::string& step) {
  const int fd = directory.fd.get();
  struct stat status = {};
  sys::check(::fstat(fd, &status), step);
  const auto entries = sys::list_directory(".", 1, fd);
  const bool empty = entries && entries->empty();
  if (status.st_uid != ::geteuid() && (!empty || ::fchown(fd, ::geteuid(), ::getegid()) != 0)) {
    throw sys::SetupError(step, "it belongs to uid " + std::to_string(status.st_uid),
                          "run as that user, or use a directory of your own");
  }
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 && !empty) {
    throw sys::SetupError(step, "others can write to it",
                          "check what it holds, then run chmod 700 " + directory.path);
  }
  if ((status.st_mode & ACCESSPERMS) != S_IRWXU) sys::check(::fchmod(fd, S_IRWXU), step);
}

}  // namespace

Directory Directory::child(const std::string& name, bool create) const {
  if (!fd) return {};
  const std::string place = policy::join(path, name);
  if (create && ::mkdirat(fd.get(), name.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    sys::fail("make " + place);
  sys::Fd opened = open_directory(fd.get(), name);
  if (!opened && errno != ENOENT) sys::fail("open " + place);
  return {std::move(opened), place};
}

std::vector<std::string> private_directories(const policy::Environment& caller) {
  // The default counts even where the variable is set: another shell of the caller's may lack it.
  std::vector<std::string> paths = {beneath(caller, "XDG_STATE_HOME", "/cordon"),
                                    beneath(caller, "HOME", kBeneathHome)};
  std::erase(paths, "");
  for (std::string& path : runtime_directories(caller)) paths.push_back(std::move(path));
  return paths;
}

bool make_directories(const std::string& path) {
  const sys::Trace found = sys::Tracer().trace(path);
  errno = found.error;
  if (found.error != ENOENT) return found.error == 0;
  sys::Fd parent = open_directory(AT_FDCWD, found.path, O_PATH);
  for (const std::string_view part : sys::split(found.rest, '/')) {
    if (part.empty()) continue;
    const std::string name(part);
    struct stat above = {};
    if (!parent || ::fstat(parent.get(), &above) != 0) return false;
    const bool made = ::mkdirat(parent.get(), name.c_str(), S_IRWXU) == 0;
    if (!made && errno != EEXIST) return false;
    parent = open_directory(parent.get(), name, O_PATH);
    // Under sudo, HOME may still be the user's, who must not be locked out of ~/.local.
    if (made && ::geteuid() == 0 && above.st_uid != 0 &&
        ::fchownat(parent.get(), "", above.st_uid, above.st_gid, AT_EMPTY_PATH) != 0) {
      return false;
    }
  }
  return static_cast<bool>(parent);
}

Directory open_private_directory(const std::string& path, const hostfs::HostFiles& files,
                                 bool create, const std::string& what) {
  const std::string step = "use " + what + " " + path;
  const auto locate = [&] {
    sys::Trace found = sys::Tracer().trace(path);
    if (const sys::Trace::Link* link = files.escaping_link(found)) {
      throw sys::SetupError(
          step, link->path + " is a link, and a sandboxed command could have planted it",
          "remove it, or name the real path");
    }
    return found;
  };
  sys::Trace found = locate();
  if (found.error == ENOENT) {
    if (!create) return {};
    if (!make_directories(path)) sys::fail(step);
    found = locate();
  }
  if (found.error != 0) sys::fail(step, found.error);
  if (found.links.size() > sys::Tracer().trace(policy::parent_of(path)).links.size()) {
    throw sys::SetupError(step, "it is a link, and a sandboxed command could have planted it",
                          "remove it");
  }
  Directory directory{open_directory(AT_FDCWD, found.path), found.path};
  if (!directory) sys::fail(step);
  make_private(directory, step);
  return directory;
}

Directory open_state_directory(const policy::Environment& caller, const hostfs::HostFiles& files,
                               bool create) {
  const std::string what = "the state directory";
  const std::string usual = beneath(caller, "HOME", kBeneathHome);
  const std::string named = beneath(caller, "XDG_STATE_HOME", "/cordon");
  if (named.empty() && usual.empty()) {
    throw sys::SetupError("find " + what, "neither XDG_STATE_HOME nor HOME is an absolute path",
                          "set one of them");
  }
  if (named.empty() || named == usual) return open_private_directory(usual, files, create, what);

  // Only a run with the same variable hides this one, and a checkout could have brought it along.
  const std::string home = sys::real_path(beneath(caller, "HOME", "")).value_or("/");
  if (files.is_distrusted(sys::Tracer().trace(named).path) && !files.is_distrusted(home)) {
    throw sys::SetupError("use " + what + " " + named,
                          "it lies where a sandboxed command could have written",
                          "set XDG_STATE_HOME to a directory outside the workspace and --rw");
  }
  return open_private_directory(named, files, create, what);
}

std::string keep_first(const Directory& directory, const std::string& name,
                       const std::string& text) {
  const int base = directory.fd.get();
  const std::string step = "keep " + policy::join(directory.path, name);
  const auto open_it = [&] { return sys::open_at(base, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK); };
  sys::Fd file = open_it();
  if (!file && errno == ENOENT) {
    // A file without a name can't be left behind by a kill, but not every file system has them.
    const std::string draft = "." + name + std::to_string(::arc4random());
    sys::Fd fresh = sys::open_at(base, ".", O_WRONLY | O_TMPFILE, 0, 0600);
    const std::string from = fresh ? "/proc/self/fd/" + std::to_string(fresh.get()) : draft;
    if (!fresh) fresh = sys::open_at(base, draft, O_WRONLY | O_CREAT | O_EXCL, 0, 0600);
    const bool kept = fresh && sys::write_all(fresh.get(), text) && ::fsync(fresh.get()) == 0 &&
                      (::linkat(base, from.c_str(), base, name.c_str(), AT_SYMLINK_FOLLOW) == 0 ||
                       errno == EEXIST);
    const int error = errno;
    ::unlinkat(base, draft.c_str(), 0);
    if (!kept) sys::fail(step, error);
    file = open_it();
  }
  std::optional<std::string> held = file ? sys::read_all(file.get()) : std::nullopt;
  if (!held) sys::fail(step);
  return std::move(*held);
}

int check_format(const Directory& directory, int newest, const std::string& what) {
  const std::string text = keep_first(directory, "format", std::to_string(newest) + "\n");
  const std::optional<int> version = policy::whole_number<int>(policy::trimmed(text));
  if (!version || *version < 1) {
    throw sys::SetupError("use " + what, directory.path + "/format holds no version number",
                          "mend that file, or remove " + what);
  }
  if (*version > newest) {
    throw sys::SetupError("use " + what,
                          "it has format " + std::to_string(*version) +
                              ", and this cordon knows only up to " + std::to_string(newest),
                          "use the newer cordon that made it");
  }
  return *version;
}

}  // namespace cordon::state
