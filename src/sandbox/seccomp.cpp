#include "cordon/sandbox/seccomp.hpp"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cordon/sys/error.hpp"

namespace cordon::sandbox {

std::vector<sock_filter> chain_filters(std::span<const std::span<const sock_filter>> programs) {
  std::vector<sock_filter> chain;
  for (const auto& program : programs) {
    const bool last = &program == &programs.back();
    const std::size_t end = chain.size() + program.size();
    for (sock_filter instruction : program) {
      if (!last && instruction.code == (BPF_RET | BPF_K) && instruction.k == SECCOMP_RET_ALLOW) {
        instruction = BPF_STMT(BPF_JMP | BPF_JA, static_cast<__u32>(end - chain.size() - 1));
      }
      chain.push_back(instruction);
    }
  }
  return chain;
}

void load_filter(std::span<const sock_filter> program) {
  constexpr const char* kStep = "load the seccomp filter";
  if (program.size() > BPF_MAXINSNS) {
    throw sys::SetupError(kStep, "it is longer than the kernel's 4096 instructions",
                          "use fewer argument conditions");
  }
  sys::check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
  const sock_fprog header{static_cast<unsigned short>(program.size()),
                          const_cast<sock_filter*>(program.data())};
  // Without the flag, kernels before 5.16 turn on speculation barriers that slow all computing.
  sys::check(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &header),
             kStep);
}

}  // namespace cordon::sandbox
