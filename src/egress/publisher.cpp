#include "cordon/egress/publisher.hpp"

#include <algorithm>

#include "cordon/egress/connect.hpp"
#include "cordon/egress/socket.hpp"

namespace cordon::egress {
namespace {

constexpr std::chrono::milliseconds kBackOff{50};
constexpr std::chrono::seconds kConnectTime{30};

/// Where a server inside may be listening.
std::vector<Endpoint> inside_endpoints(const policy::NetworkPolicy& policy, std::uint16_t port) {
  std::vector<Endpoint> endpoints = loopback_endpoints(port);
  if (policy.has_gateway()) {
    endpoints.emplace_back(policy::LinkAddresses::within(policy.synthetic_range).sandbox, port);
  }
  return endpoints;
}

/// Peers outside may vanish without a word, and would hold their place for good.
void notice_dead_peer(int socket) {
  const int on = 1;
  ::setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
}

}  // namespace

Publisher::Publisher(asio::io_context& io, const policy::NetworkPolicy& policy,
                     std::function<sys::Fd(int)> inside_socket, Observer& observer,
                     Tasks& deliveries)
    : io_(io),
      policy_(policy),
      inside_socket_(std::move(inside_socket)),
      notes_(observer),
      deliveries_(deliveries),
      acceptors_(io),
      connections_(io) {}

void Publisher::serve(sys::Fd listener, std::uint16_t inside_port) {
  if (acceptors_) acceptors_->spawn(accept_all(std::move(listener), inside_port));
}

void Publisher::stop_accepting() { acceptors_.reset(); }

Task<> Publisher::accept_all(sys::Fd listener, std::uint16_t inside_port) {
  Socket socket(io_, std::move(listener));
  while (true) {
    co_await socket.readable();
    sockaddr_storage storage{};
    auto* address = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    const bool full = std::max(connections_.size(), deliveries_.size()) >= kMaxConnections;
    sys::Fd client(full ? -1
                        : ::accept4(socket.fd(), address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!client) {
      if (full || is_exhaustion(errno)) co_await pause(io_, kBackOff);
      continue;
    }
    const policy::Address peer = Endpoint(*address).address();
    if (admits(peer)) {
      connections_.spawn(lead_inside(std::move(client), inside_port));
    } else {
      notes_.say("blocked " + peer.text() + " from published port " + std::to_string(inside_port) +
                 "; admit it with --publish-from " + peer.text());
    }
  }
}

bool Publisher::admits(const policy::Address& peer) const {
  return policy_.publish_from.empty() ||
         std::ranges::any_of(policy_.publish_from,
                             [&](const policy::Prefix& prefix) { return prefix.contains(peer); });
}

Task<> Publisher::lead_inside(sys::Fd client, std::uint16_t port) {
  const std::vector<Endpoint> endpoints = inside_endpoints(policy_, port);
  for (const Endpoint& endpoint : endpoints) {
    sys::Fd server = inside_socket_(endpoint.family());
    if (!server) continue;
    sys::set_nonblocking(server.get());
    const int error_number = co_await connect_socket(io_, server, endpoint, kConnectTime);
    if (error_number != 0) continue;

    send_at_once(client.get());
    notice_dead_peer(client.get());
    const auto outside = std::make_shared<Socket>(io_, std::move(client));
    const auto inside = std::make_shared<Socket>(io_, std::move(server));
    deliveries_.spawn(relay(inside, outside));
    auto inward = relay(outside, inside);
    co_await std::move(inward);
    co_return;
  }
}

}  // namespace cordon::egress
