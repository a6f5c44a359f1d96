#include "cordon/confine/capabilities.hpp"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "cordon/sys/error.hpp"

namespace cordon::confine {
namespace {

/// This thread's sets, from the kernel itself: the libraries for this read /proc, which may be out
/// of view.
struct CapabilitySets {
  CapabilitySets() { sys::check(::syscall(SYS_capget, &header, words), "read the capabilities"); }
  void apply() { sys::check(::syscall(SYS_capset, &header, words), "change the capabilities"); }

  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3] = {};
};

/// `kept` is a mask of the first 32 capabilities. The ambient set goes with the inheritable one.
void keep_only(std::uint32_t kept) {
  sys::check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
  // The bounding set limits only what an exec can gain, so it needs no exceptions.
  for (int capability = 0; ::prctl(PR_CAPBSET_DROP, capability) == 0;) ++capability;
  CapabilitySets sets;
  sets.words[0] = {sets.words[0].effective & kept, sets.words[0].permitted & kept, 0};
  sets.words[1] = {};
  sets.apply();
}

bool holds_a_capability() {
  const CapabilitySets sets;
  for (const __user_cap_data_struct& set : sets.words) {
    if ((set.effective | set.permitted | set.inheritable) != 0) return true;
  }
  for (int capability = 0;; ++capability) {
    const int bounded = ::prctl(PR_CAPBSET_READ, capability);
    if (bounded != 0) return bounded > 0;
  }
}

}  // namespace

bool has_capability(int capability) {
  return (CapabilitySets().words[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) !=
         0;
}

void keep_capabilities_across_exec() {
  constexpr int kKept[] = {CAP_NET_ADMIN, CAP_NET_BIND_SERVICE, CAP_NET_RAW,   CAP_SETGID,
                           CAP_SETPCAP,   CAP_SETUID,           CAP_SYS_ADMIN, CAP_SYS_CHROOT};
  CapabilitySets sets;
  for (const int capability : kKept) sets.words[0].inheritable |= CAP_TO_MASK(capability);
  sets.apply();
  for (const int capability : kKept) {
    sys::check(::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0),
               "keep a capability across exec");
  }
}

void keep_only_file_capabilities() {
  keep_only(CAP_TO_MASK(CAP_CHOWN) | CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_FOWNER));
}

void drop_capabilities() {
  keep_only(0);
  if (holds_a_capability() || ::prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1) {
    throw sys::SetupError("drop capabilities", "the kernel still lists some");
  }
}

}  // namespace cordon::confine
