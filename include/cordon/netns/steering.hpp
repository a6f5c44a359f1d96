#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cordon/policy/judge.hpp"
#include "cordon/sys/fd.hpp"

/// How the sandbox's connections come to the gateway. In the proxy namespace every address is
/// local, so one that is not steered finds no listener, and the kernel resets it.
namespace cordon::netns {

struct Steered {
  /// What they accept has the address and port that the client dialled.
  std::vector<sys::Fd> listeners;
  /// The ports, in order, on which any address is accepted. None with tproxy.
  std::vector<std::uint16_t> open_ports;
  /// Closing this right after its commit waits for an RCU grace period; a moment later it doesn't.
  sys::Fd netfilter;
};

/// Steers exactly `lines`, with nftables' tproxy. Throws SetupError where the kernel can't.
Steered steer_with_tproxy(std::span<const policy::Steering> lines);

/// Steers `lines` in place of those that steer_with_tproxy (table 0) or an earlier call did, to the
/// same listeners. No SYN meets a mixture of the two. Returns what Steered::netfilter holds.
sys::Fd steer_anew(std::span<const policy::Steering> lines, bool has_ipv6, std::uint32_t number,
                   std::uint32_t replaced);

/// In order, the ports that `lines` lead to the gateway. Throws SetupError if they are too many.
std::vector<std::uint16_t> ports_to_open(std::span<const policy::Steering> lines);
/// Listeners for every address of each family.
std::vector<sys::Fd> listen_everywhere(std::uint16_t port);
/// Listens on each of ports_to_open.
Steered steer_with_listeners(std::span<const policy::Steering> lines);

/// Raw sockets that receive a copy of each UDP packet, and of each SYN that tproxy didn't steer.
std::vector<sys::Fd> watch_rejected_packets();

}  // namespace cordon::netns
