#include "content.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>
#include <zlib.h>

#include <optional>

#include "cordon/git/index.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::draft {
namespace {

constexpr std::size_t kMaxDigested = std::size_t{1} << 20;
constexpr std::size_t kMaxIndexBytes = std::size_t{256} << 20;

/// Shares the blocks where the file system can, and keeps holes as holes.
bool copy_bytes(int from, int to) {
  struct stat status = {};
  if (::fstat(from, &status) != 0) return false;
  if (status.st_size == 0 || ::ioctl(to, FICLONE, from) == 0) return true;
  const bool has_holes = status.st_blocks * S_BLKSIZE < status.st_size;
  for (off_t at = 0, end = status.st_size; at < status.st_size;) {
    if (has_holes) {
      at = ::lseek(from, at, SEEK_DATA);
      if (at < 0 && errno == ENXIO) break;
      if (at < 0 || (end = ::lseek(from, at, SEEK_HOLE)) < 0 || ::lseek(to, at, SEEK_SET) < 0)
        return false;
    }
    while (at < end) {
      const ssize_t sent = TEMP_FAILURE_RETRY(::sendfile(to, from, &at, end - at));
      if (sent <= 0) return sent == 0;
    }
  }
  return !has_holes || ::ftruncate(to, status.st_size) == 0;
}

/// Only root can give a file away, and a user can give it only a group of their own.
void try_owner(const Place& place, const Status& like) {
  const uid_t owner = ::geteuid() == 0 ? like.whole.st_uid : static_cast<uid_t>(-1);
  [[maybe_unused]] const int result =
      ::fchownat(place.fd(), place.name.c_str(), owner, like.whole.st_gid, AT_SYMLINK_NOFOLLOW);
}

}  // namespace

bool copy_entry(const Tree& from, const std::string& path, const Status& like, const Place& to,
                const std::string& shown) {
  const auto require = [&](bool done) {
    if (!done) sys::fail("write " + shown);
  };
  const char* name = to.name.c_str();
  if (like.kind == Kind::kFile) {
    const sys::Fd source = from.open_file(path);
    if (!source) return false;
    sys::Fd copy(despite_modes(
        [&] { return ::openat(to.fd(), name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600); }));
    require(copy && copy_bytes(source.get(), copy.get()));
    try_owner(to, like);
    // A network file system reports a full disk at the close.
    require(::fchmod(copy.get(), like.mode) == 0 && ::close(copy.release()) == 0);
  } else if (like.kind == Kind::kLink) {
    const std::optional<std::string> target = from.content(path, like.kind, 0);
    if (!target) return false;
    require(despite_modes([&] { return ::symlinkat(target->c_str(), to.fd(), name); }) == 0);
    try_owner(to, like);
  } else if (S_ISSOCK(like.whole.st_mode) || S_ISFIFO(like.whole.st_mode)) {
    require(::mknodat(to.fd(), name, (like.whole.st_mode & S_IFMT) | like.mode, 0) == 0);
    try_owner(to, like);
  } else {
    errno = EPERM;
    return false;
  }
  const timespec times[] = {{.tv_nsec = UTIME_OMIT}, like.whole.st_mtim};
  require(::utimensat(to.fd(), name, times, AT_SYMLINK_NOFOLLOW) == 0);
  return true;
}

void set_modified(Status& status, std::uint64_t nanoseconds) {
  constexpr std::uint64_t kSecond = 1'000'000'000;
  status.whole.st_mtim = {static_cast<time_t>(nanoseconds / kSecond),
                          static_cast<long>(nanoseconds % kSecond)};
}

std::uint64_t checksum(std::string_view bytes) {
  const auto* data = reinterpret_cast<const Bytef*>(bytes.data());
  return std::uint64_t{::crc32_z(0, data, bytes.size())} << 32 | ::adler32_z(1, data, bytes.size());
}

// A command could forge this checksum. All that it gains is that its own change is dropped.
std::uint64_t digest_of(const Tree& tree, const std::string& path, const Status& status,
                        bool is_git_index) {
  const std::size_t limit = is_git_index ? kMaxIndexBytes : kMaxDigested;
  if ((status.kind != Kind::kFile && status.kind != Kind::kLink) || status.stamp.size > limit)
    return 0;
  std::optional<std::string> bytes = tree.content(path, status.kind, limit);
  if (!bytes) return 0;
  if (is_git_index) {
    if (std::optional<std::string> staged = git::staged_content(*bytes)) bytes = std::move(staged);
  }
  return checksum(*bytes);
}

}  // namespace cordon::draft
