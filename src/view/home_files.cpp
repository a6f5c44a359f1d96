#include "home_files.hpp"

#include <linux/openat2.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "cordon/policy/path.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::view {
namespace {

constexpr std::size_t kMaxNameKept = 200;

sys::Fd open_beneath(int base, const std::string& path, int flags, mode_t mode = 0) {
  return sys::open_at(base, path.empty() ? "." : path, flags | O_NOFOLLOW,
                      RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH, mode);
}

std::string directory_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string::npos ? 0 : slash);
}

std::string name_of(const std::string& path) { return std::string(policy::name_of(path)); }

/// A descriptor that was opened with O_PATH takes no fchmod.
bool set_mode(const sys::Fd& file, mode_t mode) {
  return ::chmod(("/proc/self/fd/" + std::to_string(file.get())).c_str(), mode) == 0;
}

/// Undoes a command's `chmod 0`.
bool open_up(const sys::Fd& directory) {
  struct stat status = {};
  return ::fstat(directory.get(), &status) == 0 &&
         ((status.st_mode & S_IRWXU) == S_IRWXU ||
          set_mode(directory, (status.st_mode & ALLPERMS) | S_IRWXU));
}

bool remove_if_empty(int parent, const std::string& name) {
  struct stat status = {};
  if (::fstatat(parent, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return errno == ENOENT;
  if (S_ISDIR(status.st_mode)) return ::unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0;
  return S_ISREG(status.st_mode) && status.st_size == 0 && ::unlinkat(parent, name.c_str(), 0) == 0;
}

}  // namespace

HomeFiles::HomeFiles(const state::Home& home, const std::optional<policy::UserIds>& owner,
                     std::vector<std::string>& notes)
    : home_name_(home.name()), notes_(notes) {
  const int records = home.records().fd.get();
  const bool is_new = ::mkdirat(records, state::kHomeFiles, S_IRWXU) == 0;
  if (!is_new && errno != EEXIST) fail("");
  top_ = open_beneath(records, state::kHomeFiles, O_PATH | O_DIRECTORY);
  if (!top_ || !open_up(top_) ||
      (is_new && owner && ::fchownat(top_.get(), "", owner->uid, owner->gid, AT_EMPTY_PATH) != 0) ||
      ::fstat(top_.get(), &top_status_) != 0) {
    fail("");
  }
}

void HomeFiles::fail(const std::string& path) const {
  const int error = errno;
  throw sys::SetupError("prepare ~/" + path + " in the home " + home_name_, sys::error_text(error),
                        "if it stays so, start afresh with `cordon homes rm " + home_name_ + "`",
                        error);
}

/// Neither the caller's umask nor a default ACL that a command has set decides the mode.
void HomeFiles::adopt(int parent, const std::string& name, mode_t mode,
                      const std::string& path) const {
  const sys::Fd file = open_beneath(parent, name, O_PATH);
  if (!file || !set_mode(file, mode)) fail(path);
  if (::geteuid() == 0 &&
      ::fchownat(file.get(), "", top_status_.st_uid, top_status_.st_gid, AT_EMPTY_PATH) != 0) {
    fail(path);
  }
}

void HomeFiles::make_way(int parent, const std::string& path) {
  const std::string name = name_of(path);
  if (remove_if_empty(parent, name)) return;
  const std::string aside =
      name.substr(0, kMaxNameKept) + ".set-aside-" + std::to_string(::arc4random());
  if (::renameat(parent, name.c_str(), parent, aside.c_str()) != 0) fail(path);
  notes_.push_back("~/" + path + " in the home " + home_name_ +
                   " was in the way of what comes from outside; it is now called " + aside);
}

sys::Fd HomeFiles::make_directory(const std::string& path) {
  if (path.empty()) return sys::duplicate(top_.get());
  const sys::Fd parent = make_directory(directory_of(path));
  const std::string name = name_of(path);
  sys::Fd directory = open_beneath(parent.get(), name, O_PATH | O_DIRECTORY);
  if (!directory) {
    make_way(parent.get(), path);
    if (::mkdirat(parent.get(), name.c_str(), S_IRWXU) == 0) {
      adopt(parent.get(), name, 0755, path);
      made_.insert(path);
    } else if (errno != EEXIST) {
      fail(path);
    }
    directory = open_beneath(parent.get(), name, O_PATH | O_DIRECTORY);
  }
  if (!directory || !open_up(directory)) fail(path);
  return directory;
}

void HomeFiles::make_file(const std::string& path) {
  const sys::Fd parent = make_directory(directory_of(path));
  const std::string name = name_of(path);
  struct stat status = {};
  // A mount covers a link or a FIFO itself.
  if (::fstatat(parent.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
      !S_ISDIR(status.st_mode)) {
    return;
  }
  make_way(parent.get(), path);
  if (::mknodat(parent.get(), name.c_str(), S_IFREG | S_IRUSR, 0) != 0) fail(path);
  adopt(parent.get(), name, 0644, path);
  made_.insert(path);
}

std::optional<std::string> HomeFiles::read(const std::string& path) const {
  const sys::Fd file = open_beneath(top_.get(), path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat status = {};
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return sys::read_all(file.get());
}

void HomeFiles::write(const std::string& path, const std::string& text, bool keep_old) {
  const sys::Fd parent = make_directory(directory_of(path));
  // One launch writes at a time, so the next can take over what a killed one has left.
  const std::string draft = ".cordon-new";
  ::unlinkat(parent.get(), draft.c_str(), 0);
  make_way(parent.get(), path.substr(0, path.rfind('/') + 1) + draft);
  const sys::Fd file = open_beneath(parent.get(), draft, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR);
  try {
    if (!file || !sys::write_all(file.get(), text)) fail(path);
    // The command may have put a login in it.
    adopt(parent.get(), draft, S_IRUSR | S_IWUSR, path);
    if (keep_old) make_way(parent.get(), path);
    if (::renameat(parent.get(), draft.c_str(), parent.get(), name_of(path).c_str()) != 0)
      fail(path);
  } catch (const sys::SetupError&) {
    ::unlinkat(parent.get(), draft.c_str(), 0);
    throw;
  }
}

void HomeFiles::remove(const std::string& path, bool only_if_empty) {
  const sys::Fd parent = open_beneath(top_.get(), directory_of(path), O_PATH | O_DIRECTORY);
  if (!remove_if_empty(parent.get(), name_of(path)) && !only_if_empty)
    ::unlinkat(parent.get(), name_of(path).c_str(), 0);
}

}  // namespace cordon::view
