#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "cordon/netns/held_syns.hpp"
#include "cordon/netns/link.hpp"
#include "cordon/netns/steering.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/wire/tcp.hpp"

namespace cordon::netns {
namespace {

using policy::Address;

constexpr int kKeepAliveSeconds = 75;
constexpr std::size_t kMaxOpenPorts = 256;

sys::Fd open_socket(int family, int type, int protocol = 0) {
  sys::Fd socket(::socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol));
  if (!socket && (family != AF_INET6 || errno != EAFNOSUPPORT)) sys::fail("open a socket");
  return socket;
}

template <typename Value = int>
void set_option(const sys::Fd& socket, int level, int name, const Value& value = 1) {
  sys::check(::setsockopt(socket.get(), level, name, &value, sizeof value), "set up a socket");
}

sys::Fd bound_socket(const Address& address, std::uint16_t port, int type) {
  sys::Fd socket = open_socket(address.is_v4() ? AF_INET : AF_INET6, type);
  if (!socket) return socket;
  // This lets it bind to, and answer from, an address that no device has.
  set_option(socket, SOL_IP, IP_TRANSPARENT);
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port)};
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  const std::span<const std::uint8_t> bytes = address.bytes();
  // A listener on every address may share its port with one of the gateway's own services. A
  // listener on loopback must not share it with the command.
  if (!address.is_loopback()) set_option(socket, SOL_SOCKET, SO_REUSEPORT);
  int result = 0;
  if (address.is_v4()) {
    std::memcpy(&v4.sin_addr, bytes.data(), bytes.size());
    result = ::bind(socket.get(), reinterpret_cast<sockaddr*>(&v4), sizeof v4);
  } else {
    set_option(socket, SOL_IPV6, IPV6_V6ONLY);
    std::memcpy(&v6.sin6_addr, bytes.data(), bytes.size());
    result = ::bind(socket.get(), reinterpret_cast<sockaddr*>(&v6), sizeof v6);
  }
  sys::check(result, "listen on port " + std::to_string(port));
  return socket;
}

constexpr policy::PortRange kEveryPort[] = {{}};

/// Chooses the SYNs to `ports` that the gateway hasn't passed.
struct SynFilter {
  bool has_ipv4_header = false;  ///< As on a raw IPv4 socket. Elsewhere the TCP header comes first.
  std::span<const policy::PortRange> ports;
  std::optional<bool> marked;  ///< By tproxy.
  // How many of a packet's bytes the socket gets.
  std::uint32_t if_chosen = 128;
  std::uint32_t otherwise = 0;
};

void attach_filter(const sys::Fd& socket, const SynFilter& filter) {
  constexpr std::uint32_t kPortOffset = 2;
  constexpr std::uint32_t kFlagsOffset = 13;
  std::vector<sock_filter> program;
  const auto step = [&](std::uint16_t code, std::uint32_t operand, std::uint8_t if_true = 0,
                        std::uint8_t if_false = 0) {
    program.push_back({code, if_true, if_false, operand});
  };
  const auto require = [&](std::uint16_t comparison, std::uint32_t value) {
    step(BPF_JMP | comparison | BPF_K, value, 1, 0);
    step(BPF_RET | BPF_K, filter.otherwise);
  };
  step(filter.has_ipv4_header ? BPF_LDX | BPF_B | BPF_MSH : BPF_LDX | BPF_IMM, 0);
  step(BPF_LD | BPF_B | BPF_IND, kFlagsOffset);
  step(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK);
  require(BPF_JEQ, TH_SYN);
  step(BPF_LD | BPF_H | BPF_IND, wire::tcp::kPassMarkOffset);
  require(BPF_JEQ, 0);
  if (filter.marked) {
    step(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(SKF_AD_OFF + SKF_AD_MARK));
    require(*filter.marked ? BPF_JGT : BPF_JEQ, 0);
  }
  step(BPF_LD | BPF_H | BPF_IND, kPortOffset);
  for (const policy::PortRange range : filter.ports) {
    step(BPF_JMP | BPF_JGE | BPF_K, range.first, 0, 2);
    step(BPF_JMP | BPF_JGT | BPF_K, range.last, 1, 0);
    step(BPF_RET | BPF_K, filter.if_chosen);
  }
  step(BPF_RET | BPF_K, filter.otherwise);
  set_option(socket, SOL_SOCKET, SO_ATTACH_FILTER,
             sock_fprog{static_cast<unsigned short>(program.size()), program.data()});
}

}  // namespace

sys::Fd listen_udp(const Address& address, std::uint16_t port) {
  return bound_socket(address, port, SOCK_DGRAM);
}

sys::Fd listen_tcp(const Address& address, std::uint16_t port) {
  sys::Fd socket = bound_socket(address, port, SOCK_STREAM);
  if (!socket) return socket;
  // Accepted sockets inherit these. Probes tell a client that has gone from one that half-closed.
  set_option(socket, SOL_TCP, TCP_NODELAY);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE);
  set_option(socket, SOL_TCP, TCP_KEEPIDLE, kKeepAliveSeconds);
  // The link has no bottleneck to find, and the pacing of a host's BBR only holds it back.
  constexpr std::string_view kUnpaced = "reno";
  ::setsockopt(socket.get(), SOL_TCP, TCP_CONGESTION, kUnpaced.data(), kUnpaced.size());
  sys::check(::listen(socket.get(), SOMAXCONN), "listen on port " + std::to_string(port));
  return socket;
}

std::vector<std::uint16_t> ports_to_open(std::span<const policy::Steering> lines) {
  std::vector<std::uint16_t> ports;
  for (const policy::Steering& line : lines) {
    for (unsigned port = line.ports.first; line.to_gateway && port <= line.ports.last; ++port) {
      const auto place = std::ranges::lower_bound(ports, port);
      if (place == ports.end() || *place != port) ports.insert(place, port);
      if (ports.size() <= kMaxOpenPorts) continue;
      throw sys::SetupError(
          "steer connections to the gateway",
          "the kernel has no nftables tproxy, and the policy allows more than " +
              std::to_string(kMaxOpenPorts) + " ports",
          "name single ports in the rules, run `sudo modprobe nft_tproxy`, or use a "
          "kernel that has that module, which WSL2's 5.15 doesn't");
    }
  }
  return ports;
}

std::vector<sys::Fd> listen_everywhere(std::uint16_t port) {
  std::vector<sys::Fd> listeners;
  for (const char* any : {"0.0.0.0", "::"}) {
    sys::Fd listener = listen_tcp(Address::parse(any).value(), port);
    if (listener) listeners.push_back(std::move(listener));
  }
  return listeners;
}

Steered steer_with_listeners(std::span<const policy::Steering> lines) {
  Steered steered{.open_ports = ports_to_open(lines)};
  for (const std::uint16_t port : steered.open_ports) {
    for (sys::Fd& listener : listen_everywhere(port))
      steered.listeners.push_back(std::move(listener));
  }
  return steered;
}

// A packet socket would see both families, but closing one waits for an RCU grace period.
std::vector<sys::Fd> watch_rejected_packets() {
  std::vector<sys::Fd> watchers;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const int protocol : {IPPROTO_TCP, IPPROTO_UDP}) {
      sys::Fd socket = open_socket(family, SOCK_RAW, protocol);
      if (!socket) continue;
      if (protocol == IPPROTO_TCP) {
        attach_filter(socket,
                      {.has_ipv4_header = family == AF_INET, .ports = kEveryPort, .marked = false});
      }
      if (family == AF_INET6) set_option(socket, SOL_IPV6, IPV6_RECVPKTINFO);
      watchers.push_back(std::move(socket));
    }
  }
  return watchers;
}

void hold_back_syns(const sys::Fd& listener, std::span<const policy::PortRange> ports) {
  attach_filter(listener, {.ports = ports, .if_chosen = 0, .otherwise = UINT32_MAX});
}

std::vector<sys::Fd> watch_held_syns(std::span<const policy::PortRange> ports, bool steered) {
  constexpr int kRoomForBursts = 4 << 20;
  std::vector<sys::Fd> watchers;
  for (const int family : {AF_INET, AF_INET6}) {
    sys::Fd socket = open_socket(family, SOCK_RAW, IPPROTO_TCP);
    if (!socket) continue;
    attach_filter(socket,
                  {.has_ipv4_header = family == AF_INET, .ports = ports, .marked = steered});
    set_option(socket, SOL_SOCKET, SO_RCVBUF, kRoomForBursts);
    if (family == AF_INET) {
      set_option(socket, SOL_IP, IP_TRANSPARENT);
    } else {
      set_option(socket, SOL_IPV6, IPV6_TRANSPARENT);
      set_option(socket, SOL_IPV6, IPV6_RECVPKTINFO);
    }
    watchers.push_back(std::move(socket));
  }
  return watchers;
}

}  // namespace cordon::netns
