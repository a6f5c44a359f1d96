#pragma once

#include "cordon/sys/fd.hpp"

namespace cordon::sandbox {

/// Moves this process into a new network namespace whose loopback is up, and returns that
/// namespace. Throws SetupError.
sys::Fd make_network_namespace();

/// The whole life of a short helper, which makes the namespace for a sandbox that has no gateway
/// while init mounts. Sends it to `init` as Status::kNetwork, or a failure to `status`.
int supply_network_namespace(int user_namespace, int init, int status, bool timed);

}  // namespace cordon::sandbox
