#include "cordon/sys/file.hpp"

#include <linux/openat2.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "cordon/sys/error.hpp"

namespace cordon::sys {

Fd open_at(int directory, const std::string& path, int flags, unsigned resolve, mode_t mode) {
  const open_how how{
      .flags = static_cast<unsigned>(flags | O_CLOEXEC), .mode = mode, .resolve = resolve};
  return Fd(static_cast<int>(::syscall(SYS_openat2, directory, path.c_str(), &how, sizeof how)));
}

std::optional<std::string> read_all(int fd, std::size_t limit) {
  std::string bytes;
  char buffer[4096];
  while (bytes.size() <= limit) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(fd, buffer, sizeof buffer));
    if (count < 0) return std::nullopt;
    if (count == 0) return bytes;
    // Growing step by step would touch twice the memory.
    if (struct stat status; bytes.size() == sizeof buffer && ::fstat(fd, &status) == 0)
      bytes.reserve(std::min<std::size_t>(status.st_size, limit));
    bytes.append(buffer, count);
  }
  errno = EFBIG;
  return std::nullopt;
}

std::optional<std::string> read_file(const std::string& path, int directory, std::size_t limit) {
  const Fd file = open_at(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  return file ? read_all(file.get(), limit) : std::nullopt;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = fd, .events = POLLOUT};
      ::poll(&writable, 1, -1);
    } else {
      return false;
    }
  }
  return true;
}

void write_file(const std::string& path, std::string_view text, int directory) {
  const Fd file = open_at(directory, path, O_WRONLY);
  if (!file || !write_all(file.get(), text)) fail("write " + path);
}

bool same_file(int one, int other) {
  struct stat a = {};
  struct stat b = {};
  return ::fstat(one, &a) == 0 && ::fstat(other, &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

std::optional<std::string> real_path(const std::string& path) {
  char resolved[PATH_MAX];
  if (::realpath(path.c_str(), resolved) == nullptr) return std::nullopt;
  return resolved;
}

std::optional<std::string> read_link(const std::string& path, int directory) {
  char target[PATH_MAX];
  const ssize_t length = ::readlinkat(directory, path.c_str(), target, sizeof target);
  if (length < 0) return std::nullopt;
  return std::string(target, length);
}

}  // namespace cordon::sys
