#include "lab/network.hpp"

#include <linux/if_addr.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sched.h>
#include <unistd.h>

#include <cstring>
#include <sstream>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "lab/servers.hpp"
#include "lab/spawn.hpp"
#include "lab/suite.hpp"

namespace cordon::lab {
namespace {

using sys::check;

sys::Fd new_namespace() {
  check(::unshare(CLONE_NEWNET), "create a network namespace");
  // Duplicate address detection would hold IPv6 back for a second.
  sys::write_file("/proc/sys/net/ipv6/conf/default/accept_dad", "0");
  // A new namespace may inherit forwarding, and the far side would then answer for kSilent.
  sys::write_file("/proc/sys/net/ipv4/ip_forward", "0");
  return current_namespace("net");
}

// Even without detection, an address is tentative until a kernel worker has got round to it.
bool ipv6_is_ready() {
  std::istringstream table(sys::read_file("/proc/thread-self/net/if_inet6").value_or(""));
  std::string skipped;
  unsigned flags = 0;
  while (table >> skipped >> skipped >> skipped >> skipped >> std::hex >> flags >> skipped) {
    if ((flags & IFA_F_TENTATIVE) != 0) return false;
  }
  return true;
}

std::string address_commands(const std::string& verb, const Args& addresses) {
  std::string commands;
  for (const std::string& address : addresses) {
    const char* prefix = contains(address, ":") ? "/64" : "/24";
    commands += "address " + verb + " " + address + prefix + " dev eth0\n";
  }
  return commands;
}

// Without forwarding, IPv4 drops what isn't its own in silence. IPv6 has to be told.
const std::string kFarRoutes = "route add blackhole ::/0\n";
const std::string kLinksUp = "link set lo up\nlink set eth0 up\n";

std::string default_routes(const std::string& verb) {
  return "route " + verb + " default via " + kPublic + "\nroute " + verb + " ::/0 via " + kPublic6 +
         "\n";
}

}  // namespace

Endpoint::Endpoint(const std::string& address, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST};
  addrinfo* found = nullptr;
  if (::getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
    throw std::invalid_argument(address + " is not an address");
  }
  size = found->ai_addrlen;
  std::memcpy(&storage, found->ai_addr, size);
  ::freeaddrinfo(found);
}

Endpoint Endpoint::local(int socket) {
  Endpoint endpoint;
  ::getsockname(socket, endpoint.raw(), &endpoint.size);
  return endpoint;
}

Endpoint Endpoint::peer(int socket) {
  Endpoint endpoint;
  ::getpeername(socket, endpoint.raw(), &endpoint.size);
  return endpoint;
}

std::string Endpoint::address() const {
  char buffer[NI_MAXHOST] = "";
  ::getnameinfo(reinterpret_cast<const sockaddr*>(&storage), size, buffer, sizeof buffer, nullptr,
                0, NI_NUMERICHOST);
  const std::string text = buffer;
  return text.starts_with("::ffff:") ? text.substr(7) : text;
}

int Endpoint::port() const {
  return ntohs(reinterpret_cast<const sockaddr_in*>(&storage)->sin_port);
}

Args far_addresses() {
  return {kPublic, kPublicOther, kPublic6, kPrivate, kPrivateOther, kPrivate6};
}

Network::Network()
    : outer_(current_namespace("net")), far_(new_namespace()), host_(new_namespace()) {
  // With equal indexes the kernel takes up to a second to notice the carrier.
  const std::string far =
      "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(far_.get());
  const std::string link =
      "link add eth0 index 2 type veth peer name eth0 index 3 netns " + far + "\n";
  const Args own{kHostPublic, kHostPrivate, kHostPublic6, kHostPrivate6};
  configure(Side::kHost, link + kLinksUp + address_commands("add", own) + default_routes("add"));
  configure(Side::kFar,
            kLinksUp + address_commands("add", far_addresses() + Args{kNameServer}) + kFarRoutes);
  for (const Side side : {Side::kHost, Side::kFar}) on(side, [] { wait_until(ipv6_is_ready); });
}

Network::~Network() { ::setns(outer_.get(), CLONE_NEWNET); }

void Network::on(Side side, const std::function<void()>& body) const {
  struct Return {
    ~Return() { ::setns(origin.get(), CLONE_NEWNET); }
    sys::Fd origin = current_namespace("net");
  } const afterwards;
  check(::setns((side == Side::kFar ? far_ : host_).get(), CLONE_NEWNET), "change sides");
  body();
}

sys::Fd Network::bind(Side side, int type, const std::string& address, int port) const {
  Endpoint endpoint(address, port);
  sys::Fd socket;
  on(side, [&] {
    socket.reset(::socket(endpoint.storage.ss_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  });
  const int yes = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  const std::string step = "listen on " + address + " port " + std::to_string(port);
  check(::bind(socket.get(), endpoint.raw(), endpoint.size), step);
  if (type == SOCK_STREAM) check(::listen(socket.get(), SOMAXCONN), step);
  return socket;
}

void Network::cut_direct_route() const {
  configure(Side::kHost,
            default_routes("del") + address_commands("del", {kHostPublic, kHostPublic6}));
}

void Network::configure(Side side, const std::string& commands) const {
  Result result;
  on(side, [&] { result = run_as_admin({"ip", "-batch", "-"}, commands); });
  if (result.status != 0) throw sys::SetupError("configure the lab's network", result.err);
}

}  // namespace cordon::lab
