#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "cordon/sys/fd.hpp"

namespace cordon::sys {

/// The two ends of a SOCK_SEQPACKET pair, which keeps message boundaries and carries descriptors.
struct ChannelPair {
  Fd near;
  Fd far;
};

ChannelPair make_channel();

inline constexpr std::size_t kMaxFdsPerPacket = 4;

/// Sends one packet. On failure: false, with errno set (EAGAIN if non-blocking and full).
bool send_packet(int channel, std::string_view bytes, std::span<const int> fds = {});

struct Packet {
  /// Bytes received: 0 once the peer has gone, -1 with errno set (EMSGSIZE if it didn't fit).
  long size = -1;
  /// Fewer than were sent if this process has run out of descriptors.
  std::vector<Fd> fds;
};

Packet receive_packet(int channel, std::span<char> buffer);

}  // namespace cordon::sys
