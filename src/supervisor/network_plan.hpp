#pragma once

#include <vector>

#include "cordon/policy/judge.hpp"

// What a policy asks of the kernel, at the launch and after a live change alike.
namespace cordon::supervisor {

/// Whether the rule shows that the user has real hosts in gateway::public_range().
bool names_public_range(const policy::Rule& rule);

/// For netns::steer_with_tproxy.
std::vector<policy::Steering> tproxy_lines(const policy::Judge& judge, bool has_public_range);

/// For netns::steer_with_listeners, which can't take every port: there --ask has only the usual.
std::vector<policy::Steering> listener_lines(const policy::Judge& judge);

/// The ports on which connect() waits for the outcome. Scripts wait for the services that
/// --allow-private names to come up, and a client that gives up on --ask must have sent nothing.
std::vector<policy::PortRange> held_ports(const policy::NetworkPolicy& network);

}  // namespace cordon::supervisor
