#include "cordon/publish/listeners.hpp"

#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>

#include "cordon/io/own_addresses.hpp"
#include "cordon/sys/error.hpp"

namespace cordon::publish {
namespace {

using policy::Address;

bool is_wildcard(const Address& address) {
  return std::ranges::all_of(address.bytes(), [](std::uint8_t byte) { return byte == 0; });
}

std::vector<Address> own_addresses() {
  io::OwnAddresses own;
  const auto* addresses = own.current();
  if (addresses == nullptr) sys::fail("list this machine's addresses");
  return *addresses;
}

std::vector<io::Endpoint> resolve_or_throw(const std::string& host, const std::string& step) {
  if (const auto address = Address::parse(host)) return {io::Endpoint(*address, 0)};
  io::Lookup lookup = io::look_up(host, io::Search::kAsConfigured);
  if (lookup.endpoints.empty()) {
    throw sys::SetupError(step, host + " doesn't resolve (" + lookup.error + ")",
                          "check its spelling, or give an address");
  }
  return std::move(lookup.endpoints);
}

/// On failure: empty, with errno set.
sys::Fd listen_on(const io::Endpoint& endpoint) {
  sys::Fd socket = io::make_socket(endpoint.family());
  if (!socket) return socket;
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  // Otherwise [::] would open every IPv4 address as well.
  if (endpoint.family() == AF_INET6)
    ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
  if (::bind(socket.get(), endpoint.data(), endpoint.size()) < 0 ||
      ::listen(socket.get(), SOMAXCONN) < 0) {
    socket.reset();
  }
  return socket;
}

std::string remedy_for(int bind_error) {
  switch (bind_error) {
    case EADDRINUSE:
      return "choose another host port, or 0 for a free one";
    case EACCES:
      return "choose a host port of 1024 or above, as in -p 8080:80";
    case EINVAL:
      return "a link-local address needs its interface, as in [fe80::1%eth0]";
    default:
      return "name an address of this machine";
  }
}

std::vector<Listener> bind_all(const policy::Publication& publication) {
  const std::string step = "publish " + publication.text();
  std::vector<Listener> listeners;
  std::uint16_t port = publication.host_port;
  int error_number = 0;
  for (const io::Endpoint& found : resolve_or_throw(publication.address, step)) {
    if (is_wildcard(found.address()) && !Address::parse(publication.address)) {
      throw sys::SetupError(step, publication.address + " resolves to a wildcard address",
                            "write " + found.address().text() + " if every address is meant");
    }
    sys::Fd socket = listen_on(io::Endpoint(found.address(), port, found.zone()));
    if (socket) {
      const io::Endpoint bound = io::Endpoint::local_of(socket.get());
      port = bound.port();
      listeners.push_back({std::move(socket), bound});
      continue;
    }
    error_number = errno;
    // A name may also list other machines' addresses, or a family that is switched off here.
    if (error_number != EADDRNOTAVAIL && error_number != EAFNOSUPPORT) {
      listeners.clear();
      break;
    }
  }
  if (listeners.empty()) {
    throw sys::SetupError(step, sys::error_text(error_number), remedy_for(error_number),
                          error_number);
  }
  return listeners;
}

std::string url_of(const std::string& host, std::uint16_t port) {
  const bool v6 = host.find(':') != std::string::npos;
  return "http://" + (v6 ? "[" + host + "]" : host) + ":" + std::to_string(port);
}

std::string bound_url(const io::Endpoint& bound) {
  Address address = bound.address();
  if (is_wildcard(address)) address = io::outward_address(own_addresses(), address.is_v4());
  char name[IF_NAMESIZE] = {};
  const bool zoned = bound.zone() != 0 && ::if_indextoname(bound.zone(), name) != nullptr;
  return url_of(address.text() + (zoned ? std::string("%25") + name : ""), bound.port());
}

bool listens_on(const std::vector<PublishedPort>& ports, const PublishedPort& wanted,
                const Address& address) {
  const std::uint16_t host_port = wanted.listeners.front().bound.port();
  for (const PublishedPort& port : ports) {
    for (const Listener& listener : port.listeners) {
      if (port.inside_port != wanted.inside_port || listener.bound.port() != host_port) continue;
      const Address bound = listener.bound.address();
      if (bound == address || (is_wildcard(bound) && bound.is_v4() == address.is_v4())) return true;
    }
  }
  return false;
}

/// An address of another machine is taken on trust: it may be a load balancer's or a NAT's.
void advertise(std::string host, const std::vector<policy::Publication>& publications,
               std::vector<PublishedPort>& ports) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string step = "advertise " + host;
  const std::vector<io::Endpoint> endpoints = resolve_or_throw(host, step);
  const std::vector<Address> own = own_addresses();
  for (std::size_t i = 0; i < ports.size(); ++i) {
    PublishedPort& port = ports[i];
    const std::uint16_t host_port = port.listeners.front().bound.port();
    const auto is_served = [&](const io::Endpoint& at) {
      return listens_on(ports, port, at.address());
    };
    // Clients are used to finding "localhost" served on only one of its two addresses.
    const bool excused = host == "localhost" && std::ranges::any_of(endpoints, is_served);
    for (const io::Endpoint& endpoint : endpoints) {
      const Address address = endpoint.address();
      const bool local =
          address.is_loopback() || is_wildcard(address) || std::ranges::count(own, address) > 0;
      if (!local || excused || is_served(endpoint)) continue;
      const policy::Publication mended{host, publications[i].host_port, port.inside_port};
      throw sys::SetupError(step,
                            "it leads to " + address.text() + " on this machine, where port " +
                                std::to_string(host_port) + " isn't bound",
                            "replace that port's --publish with --publish " + mended.text());
    }
    const std::size_t zone = host.find('%');
    port.url = url_of(zone == std::string::npos ? host : std::string(host).insert(zone + 1, "25"),
                      host_port);
  }
}

bool shuts_everyone_out(const std::vector<policy::Prefix>& peers,
                        const std::vector<PublishedPort>& ports) {
  for (const PublishedPort& port : ports) {
    for (const Listener& listener : port.listeners) {
      const policy::Address bound = listener.bound.address();
      if (!bound.is_loopback()) return false;
      const auto loopback = policy::Prefix::around(bound, bound.is_v4() ? 8 : 128);
      for (const policy::Prefix& block : peers) {
        if (block.overlaps(loopback)) return false;
      }
    }
  }
  return !ports.empty() && !peers.empty();
}

}  // namespace

std::vector<PublishedPort> bind_published_ports(const policy::NetworkPolicy& policy) {
  std::vector<PublishedPort> ports;
  for (const policy::Publication& publication : policy.publish) {
    if (publication.channel >= 0) continue;
    PublishedPort& port = ports.emplace_back(publication.port, bind_all(publication));
    const io::Endpoint& bound = port.listeners.front().bound;
    port.url = bound_url(bound);
    if (publication.host_port == 0) {
      port.announcement = "published port " + std::to_string(publication.port) + " on " +
                          policy::Destination{bound.address(), bound.port()}.text();
    }
  }
  if (policy.advertise_host && !ports.empty())
    advertise(*policy.advertise_host, policy.publish, ports);
  return ports;
}

std::vector<std::string> announcements(const std::vector<PublishedPort>& ports,
                                       const policy::NetworkPolicy& policy) {
  std::vector<std::string> lines;
  for (const PublishedPort& port : ports) {
    if (!port.announcement.empty()) lines.push_back(port.announcement);
  }
  if (shuts_everyone_out(policy.publish_from, ports)) {
    lines.emplace_back(
        "--publish-from admits no loopback peer, but every published port is on loopback; "
        "name an address that those peers reach, as in --publish ADDR:HOSTPORT:PORT");
  }
  return lines;
}

}  // namespace cordon::publish
