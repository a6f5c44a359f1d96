#pragma once

#include "cordon/policy/judge.hpp"

namespace cordon::supervisor {

/// What the gateway's process starts from. The descriptors are inherited across the fork.
struct GatewayLaunch {
  const policy::Judge& judge;
  int init;     ///< Takes kNetwork; brings kEmptyRoot; takes kLinked, and is closed.
  int status;   ///< To the supervisor: timings, protections, a failure. Closed after set-up.
  int control;  ///< To the supervisor: wire::control.
  bool timed;
};

/// The whole life of the gateway's process, from a fresh fork of the supervisor into a new user
/// namespace, with every signal blocked and its arguments and environment wiped. Returns its exit
/// code.
int run_gateway(const GatewayLaunch& launch);

}  // namespace cordon::supervisor
