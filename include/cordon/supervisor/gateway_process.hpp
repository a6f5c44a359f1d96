#pragma once

#include "cordon/policy/judge.hpp"

namespace cordon::supervisor {

/// What the gateway's process starts from. The descriptors are inherited across the fork.
struct GatewayLaunch {
  const policy::Judge& judge;
  int init;        ///< Takes kNetwork; brings kEmptyRoot; takes kLinked, and is closed.
  int status;      ///< To the supervisor: timings, protections, a failure. Closed after set-up.
  int control;     ///< To the supervisor: wire::control.
  int offer = -1;  ///< To a named sandbox's supervisor: what it needs to steer anew.
  bool timed;
  bool synthetic_range_is_given = false;  ///< Then every name lies in it.
};

/// The gateway's argv[0], by which main() knows to call serve_as_gateway().
inline constexpr const char* kGatewayName = "cordon-gateway";

/// From a fresh fork of the supervisor into a new user namespace: makes the network, and then
/// executes cordon anew, which leaves the caller's arguments and variables behind.
int run_gateway(const GatewayLaunch& launch);

/// The rest of the gateway's life. `handover` is its one argument, a descriptor's number.
int serve_as_gateway(const char* handover);

}  // namespace cordon::supervisor
