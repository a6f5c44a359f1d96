#pragma once

#include <cstdint>
#include <vector>

#include "cordon/policy/host.hpp"
#include "cordon/policy/network.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::netns {

/// Sockets on the sandbox's loopback. The listeners hold back SYNs, which the others show.
struct Forwards {
  std::vector<sys::Fd> listeners;
  std::vector<sys::Fd> held_syns;
};

/// Opens them in this network namespace. Throws SetupError.
Forwards listen_for(const std::vector<policy::Destination>& forwards);

/// Brings up this network namespace's loopback, by which a held SYN is sent again.
void raise_loopback();

/// Joins this process's network namespace to the sandbox's with a veth pair, over which every
/// address leads here. Returns the sockets for `forwards`. Needs
/// the capabilities of the user namespace that owns both. Throws SetupError.
Forwards link_sandbox(int sandbox_network, const policy::LinkAddresses& addresses,
                      const std::vector<policy::Destination>& forwards);

/// Sockets of this network namespace, non-blocking, on an address that it needn't have yet. They
/// throw SetupError, but are empty for an IPv6 address on a kernel without IPv6.
sys::Fd listen_tcp(const policy::Address& address, std::uint16_t port);
sys::Fd listen_udp(const policy::Address& address, std::uint16_t port);

}  // namespace cordon::netns
