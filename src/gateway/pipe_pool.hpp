#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <optional>

#include "cordon/sys/fd.hpp"

namespace cordon::gateway {

/// The few pipes through which bulk content is spliced. Pipes come out of a budget that all of a
/// user's programs share, so one is lent only while bytes are in it, and a spare one is kept
/// only during a burst.
class PipePool {
 public:
  /// Nothing if all are in use, and the caller then copies.
  std::optional<sys::Pipe> borrow() {
    if (lent_ == kMaxPipes) return std::nullopt;
    if (!spare_) {
      int ends[2];
      if (::pipe2(ends, O_NONBLOCK | O_CLOEXEC) != 0) return std::nullopt;
      spare_ = {sys::Fd(ends[0]), sys::Fd(ends[1])};
      ::fcntl(ends[0], F_SETPIPE_SZ, kPipeSize);  // The default size will do too.
    }
    ++lent_;
    return std::exchange(spare_, std::nullopt);
  }

  void give_back(sys::Pipe pipe, bool is_empty) {
    --lent_;
    if (is_empty) spare_ = std::move(pipe);
  }

  void drop_spare() { spare_.reset(); }

 private:
  static constexpr int kMaxPipes = 2;
  static constexpr int kPipeSize = 1 << 20;

  std::optional<sys::Pipe> spare_;
  int lent_ = 0;
};

}  // namespace cordon::gateway
