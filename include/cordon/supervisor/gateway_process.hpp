#pragma once

#include "cordon/policy/judge.hpp"
#include "cordon/sandbox/identity.hpp"

namespace cordon::supervisor {

/// What the gateway's process starts from. The descriptors are inherited across the fork.
struct GatewayLaunch {
  const policy::Judge& judge;
  sandbox::Identity identity;
  int user_namespace;  ///< Init's, with its ids mapped.
  int init;            ///< Brings kNetwork and kEmptyRoot; takes kLinked, and is closed.
  int status;          ///< To the supervisor: timings, protections, a failure. Closed after set-up.
  int control;         ///< To the supervisor: wire::control.
  bool timed;
};

/// The whole life of the gateway's process, from a fresh fork of the supervisor with every signal
/// blocked and its arguments and environment wiped. Returns its exit code.
int run_gateway(const GatewayLaunch& launch);

}  // namespace cordon::supervisor
