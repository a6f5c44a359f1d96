#include "cordon/publish/publisher.hpp"

#include <algorithm>

#include "cordon/io/connect.hpp"
#include "cordon/io/keep_alive.hpp"
#include "cordon/io/stream.hpp"

namespace cordon::publish {
namespace {

constexpr std::chrono::milliseconds kBackOff{50};
constexpr std::chrono::milliseconds kAskAgain{2};
constexpr std::chrono::seconds kConnectTime{30};

/// Where a server inside may be listening.
std::vector<io::Endpoint> inside_endpoints(const policy::NetworkPolicy& policy,
                                           std::uint16_t port) {
  std::vector<io::Endpoint> endpoints = io::loopback_endpoints(port);
  if (policy.has_gateway()) {
    endpoints.emplace_back(policy::LinkAddresses::within(policy.synthetic_range).sandbox, port);
  }
  return endpoints;
}

}  // namespace

Publisher::Publisher(asio::io_context& io, const policy::NetworkPolicy& policy, Hooks hooks)
    : io_(io),
      policy_(policy),
      hooks_(std::move(hooks)),
      senders_(io),
      acceptors_(io),
      connections_(io) {}

void Publisher::serve(sys::Fd listener, std::uint16_t inside_port) {
  acceptors_.spawn(accept_all(std::move(listener), inside_port));
}

io::Task<> Publisher::accept_all(sys::Fd listener, std::uint16_t inside_port) {
  io::Socket socket(io_, std::move(listener));
  while (co_await socket.readable()) {
    sockaddr_storage storage{};
    auto* address = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    const bool full = std::max(connections_.size(), senders_.size()) >= kMaxConnections;
    sys::Fd client(full ? -1
                        : ::accept4(socket.fd(), address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!client) {
      if (full || io::is_exhaustion(errno)) co_await io::pause(kBackOff);
      continue;
    }
    const policy::Address peer = io::Endpoint(*address).address();
    if (admits(peer)) {
      connections_.spawn(relay_inside(std::move(client), peer.text(), inside_port));
    } else {
      hooks_.note("blocked " + peer.text() + " from published port " + std::to_string(inside_port) +
                  "; admit it with --publish-from " + peer.text());
    }
  }
}

bool Publisher::admits(const policy::Address& peer) const {
  return policy_.publish_from.empty() ||
         std::ranges::any_of(policy_.publish_from,
                             [&](const policy::Prefix& prefix) { return prefix.contains(peer); });
}

void Publisher::serve_steps() {
  const auto served = std::ranges::find_if(
      policy_.publish, [](const policy::Publication& port) { return port.channel >= 0; });
  if (served == policy_.publish.end()) return;
  acceptors_.spawn(answer_steps(sys::duplicate(served->channel)));
}

io::Task<> Publisher::answer_steps(sys::Fd channel) {
  io::Socket socket(io_, std::move(channel));
  while (co_await socket.readable()) {
    std::optional<ConnectionRequest> request = receive_request(socket.fd());
    if (!request && errno == EPIPE) break;
    if (request && request->answer) acceptors_.spawn(answer_step(std::move(*request)));
  }
}

/// The step's gateway relays to the socket itself, so no byte passes through this process.
io::Task<> Publisher::answer_step(ConnectionRequest request) {
  const bool is_served = std::ranges::any_of(policy_.publish, [&](const policy::Publication& one) {
    return one.channel >= 0 && one.port == request.port;
  });
  io::Connection connection{.error_number = EACCES};
  if (is_served) connection = co_await connect_inside(request.port);
  answer_request(request, connection.socket, connection.error_number);
}

io::Task<io::Connection> Publisher::connect_inside(std::uint16_t port) {
  const std::vector<io::Endpoint> endpoints = inside_endpoints(policy_, port);
  io::Connection connection;
  for (const io::Endpoint& endpoint : endpoints) {
    sys::Fd server = hooks_.inside_socket(endpoint.family());
    while (!server && errno == EAGAIN) {
      co_await io::pause(kAskAgain);
      server = hooks_.inside_socket(endpoint.family());
    }
    if (!server) continue;
    sys::set_nonblocking(server.get());
    const int error_number = co_await io::connect_socket(io_, server, endpoint, kConnectTime);
    if (error_number != 0) continue;
    connection.socket = std::move(server);
    co_return connection;
  }
  connection.error_number = ECONNREFUSED;
  co_return connection;
}

io::Task<> Publisher::relay_inside(sys::Fd client, std::string peer, std::uint16_t port) {
  io::Connection server = co_await connect_inside(port);
  if (!server.socket) co_return;

  io::send_at_once(client.get());
  // Peers outside may vanish without a word, and would hold their place for good.
  io::probe_when_idle(client.get(), io::kUsualIdleTime);
  const auto outside = std::make_shared<io::Stream>(io_, std::move(client));
  const auto inside = std::make_shared<io::Stream>(io_, std::move(server.socket));
  senders_.spawn(
      send_answers(inside, outside, peer + " from published port " + std::to_string(port)));
  auto inward = io::relay(outside, inside);
  co_await std::move(inward);
}

io::Task<> Publisher::send_answers(std::shared_ptr<io::Stream> inside,
                                   std::shared_ptr<io::Stream> outside, std::string peer) {
  const io::Delivery delivery(deliveries_, *inside, *outside,
                              [&](const io::Tally& tally) { hooks_.settled(peer, tally); });
  auto outward = io::relay(inside, outside);
  co_await std::move(outward);
}

}  // namespace cordon::publish
