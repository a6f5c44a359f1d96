#include <gtest/gtest.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <optional>

#include "cordon/confine/seccomp.hpp"
#include "cordon/sys/process.hpp"

namespace cordon::confine {
namespace {

using enum ShippedFilter;

constexpr long kNamespaces[] = {CLONE_NEWUSER, CLONE_NEWNET, CLONE_NEWNS,    CLONE_NEWPID,
                                CLONE_NEWIPC,  CLONE_NEWUTS, CLONE_NEWCGROUP};

/// Each call here has an argument that the kernel rejects before it looks at privileges, so its
/// errno shows whether the filter let it through.
int errno_under(std::optional<ShippedFilter> filter, long call, long first, long second = 0) {
  const auto body = [&] {
    if (filter) load_filter(shipped_filter(*filter));
    const int error = ::syscall(call, first, second, 0L, 0L, 0L) < 0 ? errno : 0;
    return static_cast<int>(::syscall(SYS_exit_group, error));
  };
  return sys::exit_code_of(sys::Child::start(body).wait());
}

TEST(SupervisorFilter, OnlyANamedSandboxsEntersAUserOrNetworkNamespace) {
  for (const long kind : kNamespaces) {
    const bool is_needed = kind == CLONE_NEWUSER || kind == CLONE_NEWNET;
    EXPECT_EQ(errno_under(std::nullopt, SYS_setns, -1, kind), EBADF);
    EXPECT_EQ(errno_under(kSteeringSupervisor, SYS_setns, -1, kind) == EBADF, is_needed) << kind;
    EXPECT_NE(errno_under(kSupervisor, SYS_setns, -1, kind), EBADF) << kind;
  }
  // 0 stands for any kind.
  EXPECT_NE(errno_under(kSteeringSupervisor, SYS_setns, -1, 0), EBADF);
}

TEST(SupervisorFilter, ANamedSandboxsCreatesNoNamespace) {
  EXPECT_EQ(errno_under(kSteeringSupervisor, SYS_clone, CLONE_THREAD), EINVAL);
  for (const long kind : kNamespaces) {
    EXPECT_EQ(errno_under(std::nullopt, SYS_clone, kind | CLONE_THREAD), EINVAL);
    EXPECT_EQ(errno_under(kSteeringSupervisor, SYS_clone, kind | CLONE_THREAD), EPERM) << kind;
    EXPECT_EQ(errno_under(std::nullopt, SYS_unshare, kind | CLONE_VFORK), EINVAL);
    EXPECT_EQ(errno_under(kSteeringSupervisor, SYS_unshare, kind | CLONE_VFORK), EPERM) << kind;
  }
}

}  // namespace
}  // namespace cordon::confine
