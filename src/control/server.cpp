#include "cordon/control/server.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "cordon/policy/invalid.hpp"
#include "cordon/sys/message.hpp"
#include "peer.hpp"

namespace cordon::control {
namespace {

constexpr std::size_t kMaxConnections = 1024;
constexpr std::size_t kMaxPartialRequests = std::size_t{32} << 20;
constexpr auto kPatienceForRequest = std::chrono::seconds(10);
constexpr auto kRetryAccept = std::chrono::milliseconds(50);

std::string error_text(std::string_view code, std::string_view message) {
  return text_of({{"type", "error"}, {"code", code}, {"message", sys::shortened(message)}});
}

void turn_away(int socket, std::string_view code, std::string_view message) {
  sys::send_packet(socket, encode(Channel::kMessage, error_text(code, message)));
}

bool has_hung_up(int socket) {
  pollfd state{.fd = socket};
  return ::poll(&state, 1, 0) > 0;
}

}  // namespace

void Connection::queue(Channel channel, std::string_view payload, int descriptor) {
  if (is_answered_) return;
  unsent_ += encode(channel, payload);
  write_some(descriptor);
}

void Connection::write_some(int descriptor) {
  if (descriptor >= 0 && sys::send_packet(socket_.fd(), {unsent_.data(), 1}, {&descriptor, 1})) {
    unsent_.erase(0, 1);
  }
  const ssize_t count = ::send(socket_.fd(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (count >= 0) unsent_.erase(0, count);
  // A client that has shut down its receiving side has as good as gone.
  if (count < 0 && errno != EAGAIN) {
    unsent_.clear();
    on_end_();
  }
}

io::Task<> Connection::flush() {
  bool open = true;
  while (open && !unsent_.empty()) {
    open = co_await socket_.writable();
    if (!unsent_.empty()) write_some();
  }
}

bool Connection::read_some() {
  char buffer[kOutputFrameSize];
  sys::Packet packet = sys::receive_packet(socket_.fd(), buffer);
  if (packet.size <= 0) return packet.size < 0 && errno == EAGAIN;
  if (!has_request_ && !packet.fds.empty()) descriptor_ = std::move(packet.fds.front());
  reader_.add({buffer, static_cast<std::size_t>(packet.size)});
  if (!has_request_ && reader_.buffered() >= kOutputFrameSize) on_read_();
  return true;
}

io::Task<std::optional<Frame>> Connection::receive(std::size_t limit) {
  std::optional<Frame> frame = reader_.next(limit);
  // Each read waits its turn, so that a flood can't keep the event loop to itself.
  for (bool open = true; open && !frame;) {
    open = co_await socket_.readable();
    open = open && read_some();
    frame = reader_.next(limit);
  }
  co_return frame;
}

void Connection::spawn(io::Task<> task) { tasks_.spawn(answer_errors_of(std::move(task), false)); }

void Connection::end_sending() {
  is_answered_ = true;
  ::shutdown(socket_.fd(), SHUT_WR);
}

int Connection::stay_open() const { return sys::duplicate(socket_.fd()).release(); }

io::Task<> Connection::answer_errors_of(io::Task<> task, bool ends_connection) {
  std::string error;
  try {
    co_await std::move(task);
  } catch (const Refusal& refusal) {
    error = error_text(refusal.code(), refusal.what());
  } catch (const policy::Invalid& invalid) {
    error = error_text("invalid", invalid.what());
  } catch (const Json::exception& wrong) {
    error = error_text("invalid", wrong.what());
  } catch (const std::exception& failure) {
    error = error_text("failed", failure.what());
  }
  co_await io::unwind_if_cancelled();
  if (error.empty() && !ends_connection) co_return;
  if (!error.empty()) queue(Channel::kMessage, error);
  is_answered_ = true;
  co_await flush();
  on_end_();
}

io::Task<> Connection::await_hang_up() {
  bool open = true;
  while (open) {
    open = co_await socket_.has_error();
    open = open && !has_hung_up(socket_.fd());
  }
  on_end_();
}

Server::Server(asio::io_context& io, int listener, Handler handler)
    : io_(io), listener_(io, sys::duplicate(listener)), handler_(std::move(handler)), tasks_(io) {
  tasks_.spawn(close_ended());
  tasks_.spawn(accept_clients());
}

io::Task<> Server::accept_clients() {
  bool open = true;
  while (open) {
    open = co_await listener_.readable();
    sys::Fd socket(::accept4(listener_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) {
      admit(std::move(socket));
    } else if (errno != EAGAIN && !close_oldest_without_request(0)) {
      co_await io::pause(kRetryAccept);
    }
  }
}

void Server::admit(sys::Fd socket) {
  if (!trusted_peer(socket.get())) {
    return turn_away(socket.get(), "forbidden",
                     "only the user who started this sandbox may control it, from outside any "
                     "sandbox or other container");
  }
  if (connections_.size() >= kMaxConnections && !close_oldest_without_request(0)) {
    return turn_away(socket.get(), "busy",
                     "the sandbox has " + std::to_string(kMaxConnections) +
                         " connections; wait for some to end");
  }
  const Id id = ++last_id_;
  Connection& client = *(connections_[id] = std::make_unique<Connection>(io_, std::move(socket)));
  client.on_read_ = [this] { changed_.notify(); };
  client.on_end_ = [this, id] {
    ended_.push_back(id);
    changed_.notify();
  };
  client.tasks_.spawn(client.answer_errors_of(serve(client), true));
}

io::Task<> Server::serve(Connection& client) {
  // The request has usually come with the connection.
  client.read_some();
  std::optional<Frame> frame = client.reader_.next(kMaxRequestSize);
  if (!frame) {
    client.tasks_.spawn(close_if_silent(client));
    frame = co_await client.receive(kMaxRequestSize);
  }
  if (!frame) co_return;
  client.has_request_ = true;
  const Json request = parse_request(*frame);
  frame.reset();
  client.tasks_.spawn(client.await_hang_up());
  co_await handler_(client, request);
}

io::Task<> Server::close_if_silent(Connection& client) {
  co_await io::pause(kPatienceForRequest);
  if (client.has_request_) co_return;
  turn_away(client.socket_.fd(), "invalid", "no whole request came within 10 seconds");
  client.on_end_();
}

/// A connection owns the tasks that find its end, so they can't be the ones to destroy it.
io::Task<> Server::close_ended() {
  for (bool woken = true; woken;) {
    woken = co_await changed_.wait();
    bound_partial_requests();
    while (!ended_.empty()) {
      const Id id = ended_.back();
      ended_.pop_back();
      connections_.erase(id);
    }
    closed_.notify();
  }
}

bool Server::close_oldest_without_request(std::size_t with_bytes) {
  const auto oldest = std::ranges::find_if(connections_, [&](const auto& entry) {
    return !entry.second->has_request_ && entry.second->reader_.buffered() >= with_bytes;
  });
  if (oldest == connections_.end()) return false;
  turn_away(oldest->second->socket_.fd(), "busy", "too many requests were unfinished at once");
  connections_.erase(oldest);
  return true;
}

void Server::bound_partial_requests() {
  const auto buffered = [this] {
    std::size_t bytes = 0;
    for (const auto& [id, client] : connections_) {
      if (!client->has_request_) bytes += client->reader_.buffered();
    }
    return bytes;
  };
  while (buffered() > kMaxPartialRequests) close_oldest_without_request(1);
}

io::Task<bool> Server::drain(io::Deadline deadline) {
  const auto is_served = [](const auto& entry) { return entry.second->has_request_; };
  bool in_time = true;
  while (in_time && std::ranges::any_of(connections_, is_served)) {
    in_time = co_await closed_.wait(deadline);
  }
  co_return in_time;
}

}  // namespace cordon::control
