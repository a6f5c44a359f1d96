#include "cordon/confine/seccomp.hpp"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cordon/sys/error.hpp"

namespace cordon::confine {
namespace {

constexpr const char* kStep = "load the seccomp filter";

long install(std::span<const sock_filter> program, unsigned long flags) {
  const sock_fprog header{static_cast<unsigned short>(program.size()),
                          const_cast<sock_filter*>(program.data())};
  // Without the flag, kernels before 5.16 turn on speculation barriers that slow all computing.
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW | flags,
                 &header);
}

long try_to_load(std::span<const sock_filter> program, unsigned long flags) {
  require_loadable(program);
  sys::check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
  return install(program, flags);
}

}  // namespace

void require_loadable(std::span<const sock_filter> program) {
  if (program.size() <= BPF_MAXINSNS) return;
  throw sys::SetupError(kStep, "it is longer than the kernel's 4096 instructions",
                        "use fewer argument conditions");
}

bool try_to_load_filter(std::span<const sock_filter> program) {
  errno = EINVAL;
  return program.size() <= BPF_MAXINSNS && install(program, 0) == 0;
}

void load_filter(std::span<const sock_filter> program) {
  sys::check(try_to_load(program, 0), kStep);
}

sys::Fd load_filter_with_listener(std::span<const sock_filter> program) {
  const long listener = try_to_load(program, SECCOMP_FILTER_FLAG_NEW_LISTENER);
  if (listener >= 0 || errno != EBUSY)
    return sys::Fd(static_cast<int>(sys::check(listener, kStep)));
  std::vector<sock_filter> refusing(program.begin(), program.end());
  for (sock_filter& instruction : refusing) {
    if (instruction.code == (BPF_RET | BPF_K) && instruction.k == SECCOMP_RET_USER_NOTIF) {
      instruction.k = SECCOMP_RET_ERRNO | EPERM;
    }
  }
  load_filter(refusing);
  return {};
}

}  // namespace cordon::confine
