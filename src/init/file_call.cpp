// Runs in a fork of init, whose heap is gone, so NOTHING HERE MAY ALLOCATE OR THROW.

#include "file_call.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string_view>

#include "cordon/sys/fd.hpp"

namespace cordon::init {
namespace {

/// Each call returns 0, an errno, or this: the kernel has no errno for it.
constexpr int kNotRegular = -1;
constexpr std::size_t kBufferSize = std::size_t{32} << 10;

using Number = std::optional<std::uint64_t>;

int result_of(long status) { return status < 0 ? errno : 0; }

int write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0) return errno;
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return 0;
}

int copy(int from, int to, std::uint64_t limit) {
  char buffer[kBufferSize];
  for (;;) {
    const ssize_t count = ::read(from, buffer, sizeof buffer);
    if (count <= 0) return result_of(count);
    const auto size = static_cast<std::size_t>(count);
    if (size > limit) return EFBIG;
    limit -= size;
    if (const int error = write_all(to, {buffer, size})) return error;
  }
}

/// A link leads nowhere that the command can't go, with one exception: /proc/self is a copy of
/// init here. Its `mem` passes for a regular file, and its `exe` is a file of the host's.
/// RESOLVE_NO_MAGICLINKS is no help, since a root caller's filter refuses openat2.
bool belongs_to_init(int file, const struct stat& status) {
  struct statfs file_system{};
  if (::fstatfs(file, &file_system) != 0 || file_system.f_type == PROC_SUPER_MAGIC) return true;
  struct stat program{};
  return ::stat("/proc/self/exe", &program) == 0 && program.st_dev == status.st_dev &&
         program.st_ino == status.st_ino;
}

sys::Fd open_path(const char* path, int flags) { return sys::Fd(::open(path, flags, 0666)); }

/// Without O_NONBLOCK, opening a FIFO would wait for its other end.
int open_regular(const char* path, int flags, sys::Fd& file, struct stat& status) {
  file = open_path(path, flags | O_NONBLOCK | O_NOCTTY);
  // That is the answer for a socket, and for a FIFO that nobody reads.
  if (!file) return errno == ENXIO ? kNotRegular : errno;
  if (::fstat(file.get(), &status) != 0) return errno;
  if (S_ISDIR(status.st_mode)) return EISDIR;
  if (!S_ISREG(status.st_mode)) return kNotRegular;
  return belongs_to_init(file.get(), status) ? EACCES : 0;
}

int make_parents(char* path) {
  for (char* slash = std::strchr(path, '/'); slash != nullptr;
       slash = std::strchr(slash + 1, '/')) {
    *slash = '\0';
    const int error = slash == path ? 0 : result_of(::mkdir(path, 0777));
    *slash = '/';
    if (error != 0 && error != EEXIST) return error;
  }
  return 0;
}

int print_entry(const struct stat& status, const char* name) {
  char record[NAME_MAX + 80];
  const int length =
      std::snprintf(record, sizeof record, "%o %ld %ld %.*s", status.st_mode, long{status.st_size},
                    long{status.st_mtim.tv_sec}, NAME_MAX, name);
  return write_all(STDOUT_FILENO, {record, static_cast<std::size_t>(length) + 1});
}

int read_file(char* path, Number limit) {
  sys::Fd file;
  struct stat status{};
  if (const int error = open_regular(path, O_RDONLY, file, status)) return error;
  if (limit && static_cast<std::uint64_t>(status.st_size) > *limit) return EFBIG;
  return copy(file.get(), STDOUT_FILENO, limit.value_or(UINT64_MAX));
}

int write_file(char* path, Number mode) {
  sys::Fd file;
  struct stat status{};
  if (const int error = make_parents(path)) return error;
  if (const int error = open_regular(path, O_WRONLY | O_CREAT, file, status)) return error;
  if (mode && ::fchmod(file.get(), *mode & 0777) != 0) return errno;
  if (::ftruncate(file.get(), 0) != 0) return errno;
  if (const int error = copy(STDIN_FILENO, file.get(), UINT64_MAX)) return error;
  // A network file system may report a failed write only now.
  return result_of(::close(file.release()));
}

int list_directory(char* path, Number /*unused*/) {
  const sys::Fd directory = open_path(path, O_RDONLY | O_DIRECTORY);
  if (!directory) return errno;
  alignas(dirent64) char buffer[kBufferSize];
  for (;;) {
    const ssize_t size = ::getdents64(directory.get(), buffer, sizeof buffer);
    if (size <= 0) return result_of(size);
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer + at);
      at += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      struct stat status{};
      const int error = ::fstatat(directory.get(), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0
                            ? print_entry(status, entry->d_name)
                            : errno;
      if (error != 0 && error != ENOENT) return error;
    }
  }
}

int describe(char* path, Number /*unused*/) {
  const sys::Fd file = open_path(path, O_PATH);
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) return errno;
  return print_entry(status, "");
}

int make_directory(char* path, Number mode) {
  if (const int error = make_parents(path)) return error;
  if (::mkdir(path, 0777) != 0 && errno != EEXIST) return errno;
  const sys::Fd directory = open_path(path, O_RDONLY | O_DIRECTORY);
  if (!directory) return errno == ENOTDIR ? EEXIST : errno;
  return mode ? result_of(::fchmod(directory.get(), *mode & 01777)) : 0;
}

int remove_path(char* path, Number /*unused*/) { return result_of(std::remove(path)); }

struct Call {
  std::string_view name;
  int (*run)(char* path, Number number);
};

constexpr Call kCalls[] = {{"read", read_file}, {"write", write_file},     {"list", list_directory},
                           {"stat", describe},  {"mkdir", make_directory}, {"remove", remove_path}};

/// Taken as it stands, "~/x" would make a directory named "~", which is perilous to remove.
int start_from_home(char* path) {
  if (path[0] != '~' || (path[1] != '\0' && path[1] != '/')) return 0;
  const char* const home = std::getenv("HOME");
  path[0] = '.';
  return home == nullptr ? ENOENT : result_of(::chdir(home));
}

int dispatch(int argc, char** argv) {
  if (argc != 2 && argc != 3) return EINVAL;
  Number number;
  if (argc == 3) {
    const char* const end = argv[2] + std::strlen(argv[2]);
    const auto parsed = std::from_chars(argv[2], end, number.emplace());
    if (parsed.ec != std::errc{} || parsed.ptr != end) return EINVAL;
  }
  if (const int error = start_from_home(argv[1])) return error;
  for (const Call& call : kCalls) {
    if (call.name == argv[0]) return call.run(argv[1], number);
  }
  return EINVAL;
}

}  // namespace

int run_file_call(int argc, char** argv) {
  const int error = dispatch(argc, argv);
  if (error == 0) return 0;
  const char* const name = error == kNotRegular ? "ENOTREG" : ::strerrorname_np(error);
  write_all(STDERR_FILENO, name != nullptr ? name : "EIO");
  return 1;
}

}  // namespace cordon::init
