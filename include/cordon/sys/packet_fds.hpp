#pragma once

#include <array>
#include <span>

#include "cordon/sys/channel.hpp"

namespace cordon::sys {

using PacketFds = std::array<Fd, kMaxFdsPerPacket>;

/// receive_packet for a process that can't allocate. Returns Packet::size.
long receive_packet_into(int channel, std::span<char> buffer, PacketFds& fds);

}  // namespace cordon::sys
