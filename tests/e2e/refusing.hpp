#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstddef>
#include <map>
#include <vector>

#include "lab/process.hpp"

namespace cordon::lab {

/// Options under which a system call fails, as in a container or on a kernel that was built without
/// it. With `arguments`, {index, value}, it fails only where they all match.
inline Options refusing(unsigned call, unsigned error,
                        const std::map<unsigned, unsigned>& arguments = {}) {
  std::vector<sock_filter> program;
  const auto allow_unless = [&](std::size_t offset, unsigned value) {
    program.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<unsigned>(offset)));
    program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0));
    program.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  };
  allow_unless(offsetof(seccomp_data, nr), call);
  for (const auto& [index, value] : arguments) {
    allow_unless(offsetof(seccomp_data, args) + index * sizeof(__u64), value);
  }
  program.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error));
  return {.before_exec = [program]() mutable {
    const sock_fprog filter{static_cast<unsigned short>(program.size()), program.data()};
    ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
  }};
}

}  // namespace cordon::lab
