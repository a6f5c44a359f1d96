#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cordon/gateway/gateway.hpp"
#include "cordon/policy/network.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::supervisor {

/// All that the gateway keeps when it executes itself anew, to be rid of the supervisor's memory.
struct GatewayHandover {
  /// One value to a line. It also lets the descriptors survive an exec.
  std::string pack();
  static GatewayHandover unpack(std::string_view text);

  /// The mode, the rules, proxy_env, ask and the synthetic range; the rest stays behind.
  policy::NetworkPolicy network;
  gateway::Sockets sockets;
  sys::Fd init;
  sys::Fd status;
  sys::Fd netfilter;
  /// Kept open, so that the link outlives the command while its last bytes are delivered.
  sys::Fd sandbox_network;
  bool timed = false;
};

}  // namespace cordon::supervisor
