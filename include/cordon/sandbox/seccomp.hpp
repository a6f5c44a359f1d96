#pragma once

#include <linux/filter.h>

#include <span>
#include <string>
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

/// One program that judges a call by each of `programs` in turn, up to the first that doesn't
/// allow it. The kernel loads that faster than the same programs one by one.
std::vector<sock_filter> chain_filters(std::span<const std::span<const sock_filter>> programs);

/// Whether `name` is a system call on any architecture.
bool is_system_call(const std::string& name);

/// Sets no_new_privs and adds `program` to this thread's filters. Throws SetupError.
void load_filter(std::span<const sock_filter> program);

}  // namespace cordon::sandbox
