#pragma once

#include <sys/mount.h>

#include <string>

#include "cordon/sys/fd.hpp"

// What the two halves of RootBuilder share.
namespace cordon::view {

inline constexpr unsigned kInert = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC;

inline std::string scratch_name(std::size_t index) { return "mount" + std::to_string(index); }

inline std::string path_of(const sys::Fd& fd) {
  return "/proc/self/fd/" + std::to_string(fd.get());
}

}  // namespace cordon::view
