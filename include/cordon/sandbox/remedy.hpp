#pragma once

#include "cordon/sys/error.hpp"

namespace cordon::sandbox {

/// The kernel facilities whose refusal has known causes.
enum class Facility {
  kUserNamespace,  ///< Creating one, mapping its ids, or the first use of its capabilities.
  kNetworkNamespace,
  kMount,
  kProcfs,
  kOverlay,
};

/// `error` with the likely cause on this machine and its narrowest remedy, where one is known:
/// AppArmor, a sysctl, a container's seccomp profile or its masked /proc. Reads the host's /proc.
sys::SetupError with_remedy(Facility facility, const sys::SetupError& error);

}  // namespace cordon::sandbox
