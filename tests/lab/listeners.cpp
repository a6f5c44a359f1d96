#include "lab/listeners.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <cstdio>

#include "cordon/sys/error.hpp"

namespace cordon::lab {

Listeners::Listeners(const Network& network)
    : network_(network), epoll_(::epoll_create1(EPOLL_CLOEXEC)), stop_(::eventfd(0, EFD_CLOEXEC)) {
  watcher_ = std::thread([this] {
    pollfd watched[] = {{stop_.get(), POLLIN}, {epoll_.get(), POLLIN}};
    while (::poll(watched, 2, -1) < 0 || watched[0].revents == 0) take_a_turn();
  });
}

Listeners::~Listeners() {
  ::eventfd_write(stop_.get(), 1);
  watcher_.join();
  std::unique_lock lock(mutex_);
  stopping_ = true;
  for (const int connection : connections_) ::shutdown(connection, SHUT_RDWR);
  for (const auto& [place, server] : servers_) ::shutdown(server.socket.get(), SHUT_RDWR);
  changed_.notify_all();
  changed_.wait(lock, [this] { return tasks_ == 0; });
}

int Listeners::serve_tcp(Side side, const std::string& address, int port, Handler handler) {
  const std::lock_guard lock(mutex_);
  if (!servers_.contains({side, SOCK_STREAM, address, port})) {
    sys::Fd socket = network_.bind(side, SOCK_STREAM, address, port);
    port = Endpoint::local(socket.get()).port();
    watch(servers_[{side, SOCK_STREAM, address, port}] = Server{std::move(socket)});
  }
  servers_[{side, SOCK_STREAM, address, port}].handler = std::move(handler);
  return port;
}

void Listeners::serve_udp(const std::string& address, int port, Responder responder) {
  const std::lock_guard lock(mutex_);
  watch(servers_[{Side::kFar, SOCK_DGRAM, address, port}] =
            Server{network_.bind(Side::kFar, SOCK_DGRAM, address, port), {}, std::move(responder)});
}

void Listeners::watch(Server& server) {
  epoll_event event{.events = EPOLLIN, .data = {.ptr = &server}};
  sys::check(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, server.socket.get(), &event), "watch a port");
}

void Listeners::catch_up() {
  for (int turn = 0; turn < SOMAXCONN && take_a_turn();) ++turn;
}

// One connection per port at a time, so that a crowd on one port doesn't keep DNS waiting.
bool Listeners::take_a_turn() {
  const std::lock_guard lock(mutex_);
  epoll_event events[64];
  const int count = ::epoll_wait(epoll_.get(), events, std::size(events), 0);
  for (int i = 0; i < count && !stopping_; ++i) {
    const Server& server = *static_cast<Server*>(events[i].data.ptr);
    server.responder ? receive(server) : accept(server);
  }
  return count > 0;
}

void Listeners::pause(Duration time) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, time, [this] { return stopping_; });
}

void Listeners::accept(const Server& server) {
  Endpoint peer;
  const int socket = ::accept4(server.socket.get(), peer.raw(), &peer.size, SOCK_CLOEXEC);
  if (socket < 0) return;
  record(socket, peer, false);
  connections_.insert(socket);
  start_task([this, socket, handler = server.handler] {
    Connection connection(socket);
    try {
      handler(connection);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "lab: a server dropped a connection: %s\n", error.what());
    }
    const std::lock_guard lock(mutex_);
    connections_.erase(socket);
  });
}

void Listeners::receive(const Server& server) {
  const int socket = server.socket.get();
  for (;;) {
    char bytes[1 << 16];
    Endpoint peer;
    const ssize_t size = ::recvfrom(socket, bytes, sizeof bytes, 0, peer.raw(), &peer.size);
    if (size < 0) return;
    record(socket, peer, true);
    const Reply reply = server.responder(std::string(bytes, size), peer.address());
    if (reply.bytes.empty()) continue;
    auto send = [=]() mutable {
      ::sendto(socket, reply.bytes.data(), reply.bytes.size(), 0, peer.raw(), peer.size);
    };
    if (reply.delay == 0ms) {
      send();
    } else {
      start_task([this, send, delay = reply.delay]() mutable {
        pause(delay);
        send();
      });
    }
  }
}

void Listeners::record(int socket, const Endpoint& peer, bool udp) {
  const Endpoint local = Endpoint::local(socket);
  const Arrival arrival{local.address(), local.port(), peer.address(), udp};
  if (arrival.address != kNameServer || arrival.port != 53) arrivals.add(arrival);
}

void Listeners::start_task(std::function<void()> task) {
  ++tasks_;
  std::thread([this, task = std::move(task)]() mutable {
    task();
    task = nullptr;
    const std::lock_guard lock(mutex_);
    if (--tasks_ == 0) changed_.notify_all();
  }).detach();
}

}  // namespace cordon::lab
