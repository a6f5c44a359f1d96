#include "cordon/sys/fd.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "cordon/sys/error.hpp"

namespace cordon::sys {

void Fd::reset(int fd) {
  const int saved = errno;  // Callers read errno after temporaries have been destroyed.
  if (fd_ >= 0) ::close(fd_);
  fd_ = fd;
  errno = saved;
}

Pipe make_pipe() {
  int ends[2];
  check(::pipe2(ends, O_CLOEXEC), "create a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd duplicate(int fd) {
  return Fd(check(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "duplicate a descriptor"));
}

void set_nonblocking(int fd) {
  const int flags = check(::fcntl(fd, F_GETFL), "read a descriptor's flags");
  check(::fcntl(fd, F_SETFL, flags | O_NONBLOCK), "make a descriptor non-blocking");
}

void close_all_except(std::vector<int> keep) {
  std::ranges::sort(keep);
  int first = 0;
  for (const int fd : keep) {
    if (fd > first) check(::close_range(first, fd - 1, 0), "close inherited descriptors");
    first = std::max(first, fd + 1);
  }
  check(::close_range(first, ~0U, 0), "close inherited descriptors");
}

}  // namespace cordon::sys
