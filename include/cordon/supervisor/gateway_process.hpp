#pragma once

#include <string>
#include <string_view>

#include "cordon/policy/network.hpp"
#include "cordon/sys/process.hpp"

namespace cordon::supervisor {

/// All that the gateway is told. It executes cordon anew, and so has none of the supervisor's
/// memory, nor the caller's arguments and variables.
struct GatewayLaunch {
  /// One value to a line. Of `network`, it takes the mode, the rules, proxy_env, ask and the
  /// synthetic range.
  std::string pack(const policy::NetworkPolicy& network) const;
  static GatewayLaunch unpack(std::string_view text, policy::NetworkPolicy& network);

  int init;        ///< Takes kNetwork; brings kEmptyRoot; takes kLinked, and is closed.
  int status;      ///< To the supervisor: timings, protections, a failure. Closed after set-up.
  int control;     ///< To the supervisor: wire::control.
  int offer = -1;  ///< To a named sandbox's supervisor: what it needs to steer anew.
  bool timed;
  bool synthetic_range_is_given = false;  ///< Then every name lies in it.
};

/// The gateway's argv[0], by which main() knows to call serve_as_gateway().
inline constexpr const char* kGatewayName = "cordon-gateway";

/// Starts it in a new user namespace. Throws SetupError.
sys::Child start_gateway_process(const GatewayLaunch& launch, const policy::NetworkPolicy& network);

/// The gateway's whole life. Its one argument is the number of a file with its packed launch.
int serve_as_gateway(const char* argument);

}  // namespace cordon::supervisor
