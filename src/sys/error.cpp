#include "cordon/sys/error.hpp"

#include <sys/prctl.h>
#include <sys/utsname.h>

#include <cstring>
#include <system_error>
#include <utility>

namespace cordon::sys {
namespace {

bool kernel_is_too_old() {
  utsname kernel{};
  return ::uname(&kernel) == 0 && ::strverscmp(kernel.release, "5.15") < 0;
}

}  // namespace

SetupError::SetupError(std::string step, std::string cause, std::string remedy, int error_number)
    : std::runtime_error("cannot " + step + ": " + cause + (remedy.empty() ? "" : "; " + remedy)),
      step_(std::move(step)),
      cause_(std::move(cause)),
      remedy_(std::move(remedy)),
      error_number_(error_number) {}

std::string error_text(int error_number) { return std::generic_category().message(error_number); }

void fail(std::string_view step, int error_number) {
  if (error_number == EMFILE) {
    throw SetupError(std::string(step), "the limit on open files is reached",
                     "raise it (ulimit -n)", error_number);
  }
  if (error_number == ENOSYS && (::prctl(PR_GET_SECCOMP) == 0 || kernel_is_too_old())) {
    throw SetupError(std::string(step), "the kernel lacks a system call", "use Linux 5.15 or newer",
                     error_number);
  }
  if (error_number == ENOSYS) {
    throw SetupError(std::string(step), "a seccomp filter around cordon hides a system call",
                     "allow openat2, clone3 and the mount calls (Docker: --security-opt "
                     "seccomp=unconfined; systemd: RestrictSUIDSGID=no, and so User= in place of "
                     "DynamicUser=)",
                     error_number);
  }
  throw SetupError(std::string(step), error_text(error_number), {}, error_number);
}

}  // namespace cordon::sys
