#pragma once

#include <linux/filter.h>

#include <span>
#include <vector>

#include "cordon/policy/seccomp.hpp"

namespace cordon::sandbox {

/// The filters of profiles/seccomp/, compiled at build time.
enum class ShippedFilter {
  kBase,      ///< Lies under every profile.
  kNoSetuid,  ///< Added for a root caller: no setuid or setgid mode bits.
  kNoMemfd,   ///< Added under --exec.
  kChromium,
  kStrict,
  kGateway,
  kPacHelper,
};

std::span<const sock_filter> shipped_filter(ShippedFilter which);

/// Compiles with libseccomp, for the native ABI only. Throws SetupError.
std::vector<sock_filter> compile_filter(const policy::SyscallFilter& filter);

/// Sets no_new_privs and adds `program` to this thread's filters. Throws SetupError.
void load_filter(std::span<const sock_filter> program);

}  // namespace cordon::sandbox
