#include "cordon/io/own_addresses.hpp"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <cerrno>
#include <memory>
#include <optional>

#include "cordon/io/endpoint.hpp"

namespace cordon::io {
namespace {

sys::Fd watch_addresses() {
  sys::Fd socket(::socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE));
  const sockaddr_nl groups{.nl_family = AF_NETLINK,
                           .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
  if (socket &&
      ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) < 0) {
    socket.reset();
  }
  return socket;
}

/// Connecting a datagram socket chooses a route and sends nothing. The address is one for
/// documentation, so only a route to everywhere leads there, be it a VPN's two halves.
std::optional<policy::Address> source_of_default_route(bool v4) {
  const Endpoint anywhere(policy::Address::parse(v4 ? "198.51.100.1" : "2001:db8::1").value(), 9);
  const sys::Fd socket(::socket(anywhere.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket || ::connect(socket.get(), anywhere.data(), anywhere.size()) < 0) return std::nullopt;
  return Endpoint::local_of(socket.get()).address();
}

}  // namespace

const std::vector<policy::Address>* OwnAddresses::current() {
  if (!changes_) changes_ = watch_addresses();
  if (!changes_) return nullptr;
  // What a notice says doesn't matter. ENOBUFS stands for notices that were dropped.
  while (::recv(changes_.get(), nullptr, 0, 0) >= 0 || errno == ENOBUFS) stale_ = true;
  if (!stale_) return &addresses_;

  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) < 0) return nullptr;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  addresses_.clear();
  std::vector<policy::Address> on_loopback;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const sockaddr* address = entry->ifa_addr;
    if (address != nullptr && (address->sa_family == AF_INET || address->sa_family == AF_INET6)) {
      auto& list = (entry->ifa_flags & IFF_LOOPBACK) != 0 ? on_loopback : addresses_;
      list.push_back(Endpoint(*address).address());
    }
  }
  // Last, since outward_address takes the first that fits.
  addresses_.insert(addresses_.end(), on_loopback.begin(), on_loopback.end());
  stale_ = false;
  return &addresses_;
}

policy::Address outward_address(const std::vector<policy::Address>& own, bool v4) {
  const auto link_local = policy::Prefix::parse(v4 ? "169.254.0.0/16" : "fe80::/10").value();
  std::vector<policy::Address> candidates = own;
  if (const auto routed = source_of_default_route(v4))
    candidates.insert(candidates.begin(), *routed);
  for (const policy::Address& address : candidates) {
    if (address.is_v4() == v4 && !address.is_loopback() && !link_local.contains(address)) {
      return address;
    }
  }
  return policy::Address::parse(v4 ? "127.0.0.1" : "::1").value();
}

}  // namespace cordon::io
