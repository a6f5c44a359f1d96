#pragma once

#include <utility>
#include <vector>

namespace cordon::sys {

/// Owns one file descriptor. Every descriptor of cordon's own is close-on-exec.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read;
  Fd write;
};

Pipe make_pipe();
Fd duplicate(int fd);
void set_nonblocking(int fd);

/// Closes every descriptor but `keep`, whoever owns it. For a child that will never return.
void close_all_except(std::vector<int> keep);

}  // namespace cordon::sys
