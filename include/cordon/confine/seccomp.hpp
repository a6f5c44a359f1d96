#pragma once

#include <linux/filter.h>

#include <span>
#include <string>
#include <vector>

#include "cordon/policy/seccomp.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::confine {

/// The filters of cordon's own helpers, compiled from profiles/seccomp/ at build time.
enum class ShippedFilter { kGateway, kInspector, kPacHelper, kSupervisor, kSteeringSupervisor };

std::span<const sock_filter> shipped_filter(ShippedFilter which);

/// All that init loads, as one program: the base filter, the refusals for a root caller and for
/// --exec, and `profile` if it is a shipped one.
std::span<const sock_filter> command_filter(policy::SeccompPolicy::Kind profile, bool root_caller,
                                            bool exec_restricted);

/// Compiles with libseccomp, for the native ABI only; any other ends the process. Throws
/// SetupError.
std::vector<sock_filter> compile_filter(const policy::SyscallFilter& filter);

/// One program that judges a call by each of `programs` in turn, up to the first that doesn't
/// allow it. They must come from compile_filter. It is a fraction of their size, which is what the
/// time to load it depends on.
std::vector<sock_filter> merge_filters(const std::vector<std::vector<sock_filter>>& programs);

/// Whether `name` is a system call on any architecture.
bool is_system_call(const std::string& name);

/// Throws SetupError if `program` is longer than the kernel takes.
void require_loadable(std::span<const sock_filter> program);

/// Sets no_new_privs and adds `program` to this thread's filters. Throws SetupError.
void load_filter(std::span<const sock_filter> program);

/// The same for a process that can't allocate, and has no_new_privs. On failure: false, with errno
/// set.
bool try_to_load_filter(std::span<const sock_filter> program);

/// load_filter for a program that leaves some calls to a listener, which it returns. Under a filter
/// that has one already the kernel allows no second: then those calls fail, and the result is
/// empty.
sys::Fd load_filter_with_listener(std::span<const sock_filter> program);

}  // namespace cordon::confine
