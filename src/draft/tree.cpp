#include "tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <ctime>

#include "cordon/policy/path.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::draft {
namespace {

constexpr std::uint64_t kSecond = 1'000'000'000;

std::uint64_t nanoseconds(timespec time) {
  return static_cast<std::uint64_t>(time.tv_sec) * kSecond + time.tv_nsec;
}

Kind kind_of(mode_t mode) {
  if (S_ISREG(mode)) return Kind::kFile;
  if (S_ISDIR(mode)) return Kind::kDirectory;
  return S_ISLNK(mode) ? Kind::kLink : Kind::kSpecial;
}

/// Whether a change made now could get the time `changed`. Some file systems keep whole seconds.
bool is_current(std::uint64_t changed) {
  timespec coarse{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
  const std::uint64_t now = nanoseconds(coarse);
  // A time far ahead is another machine's, and there is no waiting for that.
  return changed + (changed % kSecond == 0 ? kSecond : 0) >= now && changed < now + kSecond;
}

bool has_same_bytes(int one, int other, off_t size) {
  std::vector<char> buffer(std::size_t{2} << 16);
  const std::size_t half = buffer.size() / 2;
  const auto next_data = [&](int fd, off_t from) {
    const off_t data = ::lseek(fd, from, SEEK_DATA);
    return data >= 0 ? data : errno == ENXIO ? size : from;
  };
  for (off_t at = 0; (at = std::min(next_data(one, at), next_data(other, at))) < size;) {
    const ssize_t count = ::pread(one, buffer.data(), half, at);
    if (count <= 0 || ::pread(other, &buffer[half], half, at) != count) return false;
    if (std::memcmp(buffer.data(), &buffer[half], count) != 0) return false;
    at += count;
  }
  return true;
}

bool may_pass_modes() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3]{};
  return ::syscall(SYS_capget, &header, sets) == 0 &&
         (sets[0].effective & CAP_TO_MASK(CAP_DAC_OVERRIDE)) != 0;
}

}  // namespace

Status::Status(const struct stat& status)
    : kind(kind_of(status.st_mode)),
      mode(status.st_mode & ACCESSPERMS),
      stamp{status.st_ino, static_cast<std::uint64_t>(status.st_size), nanoseconds(status.st_mtim),
            nanoseconds(status.st_ctim)},
      whole(status) {}

Tree::Tree(std::string path)
    : top_(sys::open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS)),
      path_(std::move(path)) {
  if (!top_) sys::fail("open " + path_);
}

std::string Tree::path_of(std::string_view relative) const {
  return relative.empty() ? path_ : policy::join(path_, relative);
}

sys::Fd Tree::open(const std::string& path, int flags) const {
  return sys::Fd(despite_modes([&] {
    return sys::open_at(top_.get(), path.empty() ? "." : path, flags | O_NOFOLLOW,
                        RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH)
        .release();
  }));
}

sys::Fd Tree::open_file(const std::string& path) const {
  sys::Fd file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat status = {};
  if (!file || (::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode))) return file;
  file.reset();
  errno = ENOENT;
  return file;
}

Place Tree::place(const std::string& path) const {
  return {open(directory_of(path), O_PATH | O_DIRECTORY), std::string(policy::name_of(path))};
}

Status Tree::status(const std::string& path) const {
  const sys::Fd entry = open(path, O_PATH);
  struct stat status = {};
  if (entry && ::fstat(entry.get(), &status) == 0) return Status(status);
  Status none;
  if (errno == EACCES) {
    none.kind = Kind::kUnreadable;
  } else if (!is_missing()) {
    sys::fail("look at " + path_of(path));
  }
  return none;
}

Status Tree::settled_status(const std::string& path) const {
  const Status first = status(path);
  if (first.kind == Kind::kDirectory || !is_current(first.stamp.changed)) return first;
  // Whatever changes from here on gets a later time than the one returned.
  wait_past(first.stamp.changed);
  return first;
}

std::optional<std::string> Tree::content(const std::string& path, Kind kind,
                                         std::size_t limit) const {
  const sys::Fd file = kind == Kind::kLink ? open(path, O_PATH) : open_file(path);
  if (!file) return std::nullopt;
  return kind == Kind::kLink ? sys::read_link("", file.get()) : sys::read_all(file.get(), limit);
}

bool Tree::make_directory(const std::string& path, const Status& like) const {
  const Place at = place(path);
  if (!at.directory) return false;
  const char* name = at.name.c_str();
  if (despite_modes([&] { return ::mkdirat(at.fd(), name, like.mode); }) != 0) return false;
  // Root may lack the right, as in a container, and then has no other owners to keep apart.
  return ::geteuid() != 0 ||
         ::fchownat(at.fd(), name, like.whole.st_uid, like.whole.st_gid, AT_SYMLINK_NOFOLLOW) ==
             0 ||
         errno == EPERM || errno == EINVAL;
}

bool Tree::set_directory_mode(const std::string& path, mode_t mode) const {
  const sys::Fd directory = open(path, O_RDONLY | O_DIRECTORY);
  struct stat status = {};
  return directory && ::fstat(directory.get(), &status) == 0 &&
         ::fchmod(directory.get(), (status.st_mode & (S_ISGID | S_ISVTX)) | mode) == 0;
}

bool Tree::remove(const std::string& path, Kind kind) const {
  const Place at = place(path);
  if (!at.directory) return is_missing();
  const int flags = kind == Kind::kDirectory ? AT_REMOVEDIR : 0;
  return despite_modes([&] { return ::unlinkat(at.fd(), at.name.c_str(), flags); }) == 0 ||
         errno == ENOENT;
}

// Unlike sys::list_directory, this never takes an error for the end: that would read as deletions.
std::vector<std::string> names_in(int directory, const std::string& shown) {
  std::vector<std::string> names;
  alignas(dirent64) char buffer[32768];
  for (ssize_t size = 0; (size = ::getdents64(directory, buffer, sizeof buffer)) != 0;) {
    if (size < 0 && errno == ENOENT) break;
    if (size < 0) sys::fail("list " + shown);
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer + at);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
      at += entry->d_reclen;
    }
  }
  std::ranges::sort(names);
  return names;
}

bool is_same(const Tree& one, const Status& in_one, const Tree& other, const Status& in_other,
             const std::string& path) {
  const Kind kind = in_one.kind;
  if (kind != in_other.kind || in_one.mode != in_other.mode || kind == Kind::kUnreadable)
    return false;
  if (kind == Kind::kLink) {
    const std::optional<std::string> target = one.content(path, kind, 0);
    return target && target == other.content(path, kind, 0);
  }
  if (kind != Kind::kFile) return true;
  if (in_one.stamp.size != in_other.stamp.size) return false;
  const sys::Fd first = one.open_file(path);
  const sys::Fd second = other.open_file(path);
  return first && second && has_same_bytes(first.get(), second.get(), in_one.whole.st_size);
}

void wait_past(std::uint64_t changed) {
  while (is_current(changed)) ::usleep(1000);
}

std::uint64_t time_now() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return nanoseconds(now);
}

bool override_own_modes() {
  const int error = errno;
  const std::string uid = std::to_string(::geteuid());
  const std::string gid = std::to_string(::getegid());
  bool entered = false;
  if (::gettid() == ::getpid() && !may_pass_modes()) {
    // The kernel still counts a thread for a moment after it has been joined.
    constexpr int kTries = 1000;
    for (int i = 0; i < kTries && !entered; ++i) {
      entered = ::unshare(CLONE_NEWUSER) == 0;
      if (!entered && (errno != EINVAL || ::usleep(1000) != 0)) break;
    }
  }
  if (entered) {
    sys::write_file("/proc/self/setgroups", "deny");
    sys::write_file("/proc/self/uid_map", uid + ' ' + uid + " 1");
    sys::write_file("/proc/self/gid_map", gid + ' ' + gid + " 1");
  }
  errno = error;
  return entered;
}

}  // namespace cordon::draft
