#pragma once

#include <sys/types.h>

#include <cstddef>

#include "cordon/sys/fd.hpp"

namespace cordon::netns {

/// Moves this process into a new network namespace whose loopback is up, and returns it. Throws
/// SetupError.
sys::Fd enter_new_network();

/// The same, but the kernel does its work on another CPU while this process does something else.
class NetworkInTheMaking {
 public:
  NetworkInTheMaking();
  NetworkInTheMaking(const NetworkInTheMaking&) = delete;
  NetworkInTheMaking& operator=(const NetworkInTheMaking&) = delete;

  /// Leaves no other process behind. Throws SetupError.
  sys::Fd take();

 private:
  static int make(void* self);

  alignas(std::max_align_t) char stack_[std::size_t{16} << 10];
  sys::Fd proc_;  ///< The host's, which this process may leave behind meanwhile.
  sys::Fd network_;
  pid_t maker_;
};

}  // namespace cordon::netns
