#include "cordon/netns/link.hpp"

#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <linux/veth.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "cordon/netns/held_syns.hpp"
#include "cordon/sys/error.hpp"
#include "netlink.hpp"

namespace cordon::netns {
namespace {

using policy::Address;

// Where both ends have the same index, the kernel takes up to a second to notice their carrier.
constexpr int kSandboxEnd = 2;
constexpr int kGatewayEnd = 3;
constexpr std::uint32_t kMtu = 65520;
// Without ARP a device sends frames to its own hardware address, so both ends have the same one.
constexpr std::array<std::uint8_t, 6> kHardwareAddress = {0x02, 'c', 'o', 'r', 'd', 'n'};
constexpr int kCreate = NLM_F_CREATE | NLM_F_EXCL;

std::uint8_t family_of(const Address& address) { return address.is_v4() ? AF_INET : AF_INET6; }
std::uint8_t bits_of(const Address& address) { return address.bytes().size() * 8; }

ifinfomsg device(int index, unsigned flags = 0) {
  return {.ifi_index = index, .ifi_flags = flags, .ifi_change = flags};
}

void commit(Netlink& netlink, std::string_view step) {
  if (const int error = netlink.commit()) sys::fail(step, error);
}

void create_pair(Netlink& netlink, int sandbox_network) {
  Request request(RTM_NEWLINK, kCreate, device(kGatewayEnd, IFF_UP | IFF_NOARP));
  const auto describe_end = [&](const std::string& name) {
    request.text(IFLA_IFNAME, name).bytes(IFLA_ADDRESS, kHardwareAddress).number(IFLA_MTU, kMtu);
    // The default is a queue for each CPU, and each takes time to make.
    request.number(IFLA_NUM_TX_QUEUES, 1).number(IFLA_NUM_RX_QUEUES, 1);
  };
  describe_end("sandbox");
  request.nest(IFLA_LINKINFO, [&] {
    request.text(IFLA_INFO_KIND, "veth").nest(IFLA_INFO_DATA, [&] {
      request.nest(VETH_INFO_PEER, [&] {
        const ifinfomsg peer = device(kSandboxEnd, IFF_NOARP);
        request.header(&peer, sizeof peer).number(IFLA_NET_NS_FD, sandbox_network);
        describe_end("eth0");
      });
    });
  });
  netlink.add(request);
  const int error = netlink.commit();
  if (error == EOPNOTSUPP) {
    throw sys::SetupError("create the veth pair", "the kernel has no veth driver",
                          "run `sudo modprobe veth`", error);
  }
  if (error != 0) sys::fail("create the veth pair", error);
}

/// A device drops packets until a kernel worker has seen its carrier. Newer kernels do that work
/// when asked for the device's state.
void await_running(Netlink& netlink, int index) {
  constexpr int kPauseMicroseconds = 100;
  constexpr int kTries = 50'000;
  for (int tries = 0; tries < kTries; ++tries) {
    netlink.add(Request(RTM_GETLINK, 0, device(index)));
    commit(netlink, "bring the veth pair up");
    ifinfomsg state{};
    netlink.answer().copy(reinterpret_cast<char*>(&state), sizeof state);
    if ((state.ifi_flags & IFF_RUNNING) != 0) return;
    ::usleep(kPauseMicroseconds);
  }
  sys::fail("bring the veth pair up", ETIMEDOUT);
}

/// A route in the local table, which is consulted first. `length` 0 makes it the default.
Request local_table_route(std::uint8_t type, const Address& to, std::uint8_t length, int index) {
  const rtmsg route{
      .rtm_family = family_of(to),
      .rtm_dst_len = length,
      .rtm_table = RT_TABLE_LOCAL,
      .rtm_protocol = RTPROT_STATIC,
      .rtm_scope = static_cast<std::uint8_t>(type == RTN_LOCAL ? RT_SCOPE_HOST : RT_SCOPE_LINK),
      .rtm_type = type};
  Request request(RTM_NEWROUTE, NLM_F_CREATE, route);
  request.number(RTA_OIF, index);
  if (length > 0) request.bytes(RTA_DST, to.bytes());
  return request;
}

void route_gateway_end(Netlink& netlink, const Address& sandbox) {
  netlink.add(local_table_route(RTN_UNICAST, sandbox, bits_of(sandbox), kGatewayEnd));
  netlink.add(local_table_route(RTN_LOCAL, sandbox, 0, kGatewayEnd));
}

void route_sandbox_end(Netlink& netlink, const Address& own, const Address& gateway) {
  const ifaddrmsg address{.ifa_family = family_of(own),
                          .ifa_prefixlen = bits_of(own),
                          .ifa_flags = IFA_F_NODAD,
                          .ifa_index = kSandboxEnd};
  netlink.add(Request(RTM_NEWADDR, kCreate, address).bytes(IFA_LOCAL, own.bytes()));
  // IPv6 leaves this route to a worker, which the command's first packet could overtake.
  if (!own.is_v4()) netlink.add(local_table_route(RTN_LOCAL, own, bits_of(own), kSandboxEnd));

  const rtmsg route{.rtm_family = family_of(own),
                    .rtm_table = RT_TABLE_MAIN,
                    .rtm_protocol = RTPROT_STATIC,
                    .rtm_type = RTN_UNICAST,
                    .rtm_flags = RTNH_F_ONLINK};
  netlink.add(Request(RTM_NEWROUTE, kCreate, route)
                  .number(RTA_OIF, kSandboxEnd)
                  .bytes(RTA_GATEWAY, gateway.bytes()));
}

void commit_ipv6(Netlink& netlink, std::string_view step) {
  const int error = netlink.commit();
  const bool absent = error == EOPNOTSUPP || error == EAFNOSUPPORT || error == EACCES;
  if (error != 0 && !absent) sys::fail(step, error);
}

void enter(int network) { sys::check(::setns(network, CLONE_NEWNET), "enter a network namespace"); }

}  // namespace

Forwards listen_for(const std::vector<policy::Destination>& forwards) {
  Forwards sockets;
  std::vector<policy::PortRange> ports;
  for (const policy::Destination& forward : forwards) {
    sys::Fd listener = listen_tcp(std::get<Address>(forward.host), forward.port);
    if (!listener) continue;
    const policy::PortRange port{forward.port, forward.port};
    hold_back_syns(listener, {&port, 1});
    sockets.listeners.push_back(std::move(listener));
    if (std::ranges::count(ports, port) == 0) ports.push_back(port);
  }
  if (!ports.empty()) sockets.held_syns = watch_held_syns(ports, false);
  return sockets;
}

void raise_loopback() {
  constexpr int kLoopback = 1;
  Netlink here(NETLINK_ROUTE);
  here.add(Request(RTM_SETLINK, 0, device(kLoopback, IFF_UP)));
  commit(here, "bring up the proxy namespace's loopback");
}

Forwards link_sandbox(int sandbox_network, const policy::LinkAddresses& addresses,
                      const std::vector<policy::Destination>& forwards) {
  Netlink here(NETLINK_ROUTE);
  create_pair(here, sandbox_network);

  const sys::Fd own_network(sys::check(::ioctl(here.fd(), SIOCGSKNS), "open the proxy namespace"));
  enter(sandbox_network);
  Netlink inside(NETLINK_ROUTE);
  Forwards sockets = listen_for(forwards);
  enter(own_network.get());

  inside.add(Request(RTM_SETLINK, 0, device(kSandboxEnd, IFF_UP)));
  route_sandbox_end(inside, addresses.sandbox, addresses.gateway);
  commit(inside, "give the sandbox its address");
  route_sandbox_end(inside, addresses.sandbox_v6, addresses.gateway_v6);
  commit_ipv6(inside, "give the sandbox its IPv6 address");

  route_gateway_end(here, addresses.sandbox);
  commit(here, "route the proxy namespace");
  route_gateway_end(here, addresses.sandbox_v6);
  commit_ipv6(here, "route the proxy namespace for IPv6");
  await_running(here, kGatewayEnd);
  return sockets;
}

}  // namespace cordon::netns
