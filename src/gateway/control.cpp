#include "control.hpp"

#include <poll.h>

#include <algorithm>
#include <array>

#include "cordon/sys/channel.hpp"

namespace cordon::gateway {

namespace {

namespace control = wire::control;

/// A TLS hello or a GET is of no use once its sender has gone.
std::uint64_t upload_waiting_in(const io::Stream* client) {
  if (client == nullptr) return 0;
  const std::string start = client->peek(4);
  return start.starts_with("\x16\x03") || start == "GET " ? 0 : client->unread();
}

Refusal refusal_of(const control::Rejected& rejected, const policy::Destination& destination) {
  const auto reason = policy::reason_from(rejected.reason);
  Refusal refusal = Refusal::of(destination, reason.value_or(policy::Reason::kUnreachable));
  refusal.known_to_supervisor = true;
  return refusal;
}

}  // namespace

Control::Control(asio::io_context& io, io::Tasks& tasks, sys::Fd channel, std::size_t queue_limit)
    : tasks_(tasks), channel_(io, std::move(channel)), queue_limit_(queue_limit) {
  sys::set_nonblocking(channel_.fd());
}

io::Task<> Control::listen(Orders obey) {
  std::array<char, control::kMaxPacket> buffer{};
  while (co_await channel_.readable()) {
    sys::Packet packet = sys::receive_packet(channel_.fd(), buffer);
    for (; packet.size > 0; packet = sys::receive_packet(channel_.fd(), buffer)) {
      auto message = control::decode({buffer.data(), static_cast<std::size_t>(packet.size)});
      if (!message) break;
      deliver(std::move(*message), packet.fds.empty() ? sys::Fd() : std::move(packet.fds[0]), obey);
    }
    if (packet.size >= 0 || errno != EAGAIN) break;
  }
}

void Control::deliver(control::Message message, sys::Fd socket, const Orders& obey) {
  const auto id_of = [](const auto& fields) -> std::uint32_t {
    if constexpr (requires { fields.id; }) return fields.id;
    return 0;
  };
  const std::uint32_t id = std::visit(id_of, message);
  if (id == 0) return obey(message, std::move(socket));
  const auto found = waiters_.find(id);
  if (found == waiters_.end()) return;
  found->second->message = std::move(message);
  found->second->socket = std::move(socket);
  found->second->answered.notify();
}

std::uint32_t Control::next_id() {
  if (++last_id_ == 0) ++last_id_;
  return last_id_;
}

io::Task<control::Resolved> Control::resolve(std::string name, std::uint16_t record_type,
                                             io::Deadline deadline) {
  const std::uint32_t id = next_id();
  Waiter waiter;
  waiters_[id] = &waiter;
  send(control::Resolve{id, std::move(name), record_type});
  co_await waiter.answered.wait(deadline);
  waiters_.erase(id);
  control::Resolved resolved{id, control::Found::kFailure};
  if (auto* given = std::get_if<control::Resolved>(waiter.message ? &*waiter.message : nullptr)) {
    resolved = std::move(*given);
  }
  co_return resolved;
}

io::Task<std::optional<Refusal>> Control::ask(policy::Destination destination) {
  const std::uint32_t id = next_id();
  Waiter waiter;
  waiters_[id] = &waiter;
  send(control::Ask{id, policy::host_text(destination.host), destination.port});
  co_await waiter.answered.wait();
  waiters_.erase(id);
  std::optional<Refusal> refusal;
  if (const auto* rejected = std::get_if<control::Rejected>(&waiter.message.value())) {
    refusal = refusal_of(*rejected, destination);
  }
  co_return refusal;
}

io::Task<Control::Answer> Control::dial(const policy::Destination& destination,
                                        control::Protocol protocol, const io::Stream* client) {
  Answer answer;
  answer.id = next_id();
  Waiter waiter{.client = client};
  waiters_[answer.id] = &waiter;
  send(control::Dial{answer.id, policy::host_text(destination.host), destination.port, protocol});
  co_await waiter.answered.wait();
  waiters_.erase(answer.id);

  const control::Message* message = waiter.message ? &*waiter.message : nullptr;
  if (waiter.socket) {
    const auto* connected = std::get_if<control::Connected>(message);
    answer.socket = std::move(waiter.socket);
    answer.inspected = connected != nullptr && connected->inspected;
  } else if (std::get_if<control::NeedProtocol>(message) != nullptr) {
    answer.needs_protocol = true;
  } else if (const auto* rejected = std::get_if<control::Rejected>(message)) {
    answer.refusal = refusal_of(*rejected, destination);
  } else {
    // There was no descriptor to receive the socket in.
    send(control::Closed{answer.id});
    answer.refusal = Refusal::of(destination, policy::Reason::kOverloaded);
  }
  co_return answer;
}

bool Control::delays_an_upload() const {
  return std::ranges::any_of(
      waiters_, [](const auto& entry) { return upload_waiting_in(entry.second->client) > 0; });
}

void Control::report(const Refusal& refusal) {
  if (refusal.known_to_supervisor) return;
  send(control::Refused{refusal.host, refusal.port, static_cast<std::uint8_t>(refusal.reason),
                        refusal.detail});
}

void Control::send(const control::Message& message) {
  queue_.push_back(control::encode(message));
  if (draining_ || send_queued()) return;
  draining_ = true;
  tasks_.spawn(drain());
}

bool Control::send_queued() {
  for (; !queue_.empty(); queue_.pop_front()) {
    // Any other failure means that the supervisor has gone, which listen() acts on.
    if (!sys::send_packet(channel_.fd(), queue_.front()) && errno == EAGAIN) return false;
  }
  return true;
}

io::Task<> Control::drain() {
  bool open = true;
  while (open && !send_queued()) open = co_await channel_.writable();
  draining_ = !open;
}

io::Task<> Control::await_room() {
  bool open = true;
  while (open && queue_.size() >= queue_limit_) {
    open = co_await channel_.writable();
    send_queued();
  }
}

void Control::close(std::chrono::milliseconds patience) {
  for (const auto& [id, waiter] : waiters_) {
    send(control::Closed{.id = id, .bytes_lost = upload_waiting_in(waiter->client), .cut = true});
  }
  pollfd room{.fd = channel_.fd(), .events = POLLOUT};
  while (!send_queued() && ::poll(&room, 1, static_cast<int>(patience.count())) > 0) {
  }
  channel_.close();
}

}  // namespace cordon::gateway
