#include "inspector.hpp"

#include <malloc.h>
#include <poll.h>

#include <algorithm>
#include <array>

#include <asio/post.hpp>

#include "cordon/io/delivery.hpp"
#include "cordon/sys/file.hpp"
#include "settings.hpp"

namespace cordon::inspector {
namespace {

namespace control = wire::control;
using policy::Reason;

constexpr std::chrono::milliseconds kBetweenLooks{10};

/// The supervisor never waits for the inspector, so this may wait for the supervisor.
void send_waiting(int channel, const control::Message& message) {
  const std::string packet = control::encode(message);
  pollfd room{.fd = channel, .events = POLLOUT};
  while (!sys::send_packet(channel, packet) && errno == EAGAIN) ::poll(&room, 1, -1);
}

}  // namespace

Inspector::Inspector(sys::Fd settings, sys::Fd control, Tls& tls, std::size_t descriptors)
    : settings_(io_, std::move(settings)),
      control_(io_, std::move(control)),
      book_{.tell = [this](const auto& message) { send_waiting(control_.fd(), message); }},
      context_{io_, book_, tls, [this] { read_settings(); }},
      max_sessions_(std::min(kMaxSessions, descriptors / 3)) {
  sys::set_nonblocking(settings_.fd());
  sys::set_nonblocking(control_.fd());
}

void Inspector::run() {
  tasks_.spawn(follow_settings());
  tasks_.spawn(follow_control());
  io_.run();
  while (!sessions_.empty()) cut(sessions_.begin()->first);
  arriving_.cancel_all();
  tasks_.cancel_all();
  io_.restart();
  io_.poll();
  control_.close();
}

io::Task<> Inspector::follow_settings() {
  bool open = true;
  while (open && read_settings()) open = co_await settings_.readable();
  io_.stop();
}

bool Inspector::read_settings() {
  while (true) {
    char kind = 0;
    sys::Packet packet = sys::receive_packet(settings_.fd(), {&kind, 1});
    if (packet.size <= 0) return packet.size < 0 && errno == EAGAIN;
    // Going on without it would be going on under rules that no longer hold.
    if (packet.fds.empty()) std::_Exit(EXIT_FAILURE);
    if (static_cast<settings::Kind>(kind) == settings::Kind::kRoots) {
      context_.tls.roots.add(std::move(packet.fds[0]));
      continue;
    }
    const std::string bytes = sys::read_all(packet.fds[0].get(), SIZE_MAX).value();
    if (static_cast<settings::Kind>(kind) == settings::Kind::kSecret) {
      settings::Secret secret = settings::unpack_secret(bytes);
      book_.vault.set(secret.name, std::move(secret.placeholder), std::move(secret.value));
    } else {
      book_.judge = policy::Judge(settings::unpack_policy(bytes));
      // Later, since a session may be in the middle of its turn.
      asio::post(io_, [this] { end_refused_sessions(); });
    }
  }
}

void Inspector::end_refused_sessions() {
  for (auto next = sessions_.begin(); next != sessions_.end();) {
    const auto& [key, entry] = *next++;
    if (!book_.judge.decide(entry.session->destination()).allowed()) cut(key);
  }
}

io::Task<> Inspector::follow_control() {
  std::array<char, 1024> buffer{};
  while (co_await control_.readable()) {
    sys::Packet packet = sys::receive_packet(control_.fd(), buffer);
    for (; packet.size > 0; packet = sys::receive_packet(control_.fd(), buffer)) {
      obey(control::decode({buffer.data(), static_cast<std::size_t>(packet.size)}).value(),
           std::move(packet.fds));
    }
    if (packet.size == 0 || errno != EAGAIN) break;
  }
  io_.stop();
}

void Inspector::obey(const control::Message& message, std::vector<sys::Fd> fds) {
  fds.resize(2);  // Those that there was no room for stay empty.
  if (const auto* order = std::get_if<control::Inspect>(&message)) {
    arriving_.spawn(admit(*order, std::move(fds[1]), std::move(fds[0])));
    return;
  }
  if (std::holds_alternative<control::Finish>(message)) {
    tasks_.spawn(finish());
    return;
  }
  const auto* connected = std::get_if<control::Connected>(&message);
  const auto* rejected = std::get_if<control::Rejected>(&message);
  const std::uint32_t id = connected != nullptr  ? connected->id
                           : rejected != nullptr ? rejected->id
                                                 : std::get<control::NeedProtocol>(message).id;
  const auto asked = dials_.extract(id);
  const auto entry = asked ? sessions_.find(asked.mapped()) : sessions_.end();
  if (entry == sessions_.end()) return;
  Session& session = *entry->second.session;
  const Reason failure = rejected != nullptr    ? policy::reason_from(rejected->reason).value()
                         : connected != nullptr ? Reason::kOverloaded
                                                : Reason::kUpstreamFailed;
  if (rejected == nullptr && !fds[0]) book_.report(session.destination(), failure);
  session.origins().dialled(id, std::move(fds[0]), failure);
  give_turn(entry->first);
}

// On `entrance` the gateway sends one byte with the client's socket, then what it had read from
// that, and closes. Where it must go on routing each request, it relays them there instead.
io::Task<> Inspector::admit(control::Inspect order, sys::Fd entrance, sys::Fd origin) {
  const policy::Destination destination{policy::parse_host(order.host).value(), order.port};
  Session::Sockets sockets{.origin_id = order.id, .origin = std::move(origin)};
  const bool has_room =
      entrance && sockets.origin && sessions_.size() + arriving_.size() <= max_sessions_;
  io::Socket gateway(io_, std::move(entrance));
  bool open = has_room;
  while (open && (sockets.early.empty() || sockets.client) && sockets.early.size() < kBatch) {
    std::array<char, 4096> buffer{};
    sys::Packet packet = sys::receive_packet(gateway.fd(), buffer);
    if (packet.size > 0) sockets.early.append(buffer.data(), packet.size);
    if (!packet.fds.empty()) sockets.client = std::move(packet.fds[0]);
    open = packet.size > 0;
    if (packet.size < 0 && errno == EAGAIN) open = co_await gateway.readable();
  }
  read_settings();
  if (!has_room) book_.report(destination, Reason::kOverloaded, "too many inspected connections");
  if (sockets.early.empty() || !book_.judge.decide(destination).allowed()) {
    co_return book_.tell(control::Closed{order.id});
  }
  if (sockets.client) {
    sockets.early.erase(0, 1);
  } else {
    sockets.client = gateway.release();
  }
  const Key key = order.id;
  const Origins::Calls calls{.wake = [this, key] { give_turn(key); },
                             .dial = [this, key](auto protocol) { return dial(key, protocol); }};
  sessions_[key].session =
      std::make_unique<Session>(context_, destination, calls, std::move(sockets));
  give_turn(key);
}

std::uint32_t Inspector::dial(Key key, control::Protocol protocol) {
  last_dial_ = last_dial_ % (control::kFirstInspectId - 1) + 1;
  dials_[last_dial_] = key;
  const policy::Destination& destination = sessions_.at(key).session->destination();
  book_.tell(
      control::Dial{last_dial_, policy::host_text(destination.host), destination.port, protocol});
  return last_dial_;
}

void Inspector::give_turn(Key key) {
  const auto found = sessions_.find(key);
  if (found == sessions_.end()) return;
  Entry& entry = found->second;
  const Session::State state = entry.session->run();
  const std::size_t before = std::exchange(entry.held, entry.session->trim());
  held_ += entry.held - before;
  if (held_ > kMaxHeldBytes && entry.held > before) {
    book_.report(entry.session->destination(), Reason::kOverloaded,
                 "the inspector's buffers are full");
    cut(key);
  } else if (state == Session::State::kOver) {
    forget(key);
  } else if (state == Session::State::kDraining && !std::exchange(entry.draining, true)) {
    asio::post(io_, [this, key] { tasks_.spawn(drain(key)); });
  } else if (state == Session::State::kBusy && !std::exchange(entry.queued, true)) {
    asio::post(io_, [this, key] {
      if (sessions_.contains(key)) sessions_.at(key).queued = false;
      give_turn(key);
    });
  }
}

void Inspector::cut(Key key) {
  sessions_.at(key).session->cut();
  forget(key);
}

void Inspector::forget(Key key) {
  held_ -= sessions_.extract(key).mapped().held;
  std::erase_if(dials_, [&](const auto& dial) { return dial.second == key; });
  if (sessions_.empty()) ::malloc_trim(0);
}

io::Task<> Inspector::drain(Key key) {
  constexpr std::chrono::seconds kStallTime{60};
  std::uint64_t seen = 0;
  io::Deadline give_up = io::after(kStallTime);
  for (auto pause = kBetweenLooks; sessions_.contains(key); give_turn(key)) {
    const std::uint64_t sent = sessions_.at(key).session->origins().bytes_sent();
    if (std::exchange(seen, sent) != sent) give_up = io::after(kStallTime);
    if (io::Clock::now() >= give_up) co_return cut(key);
    co_await io::pause(pause);
    pause = std::min(2 * pause, 20 * kBetweenLooks);
  }
}

// The command has gone. As in the gateway, what it sent is delivered while any origin takes it.
io::Task<> Inspector::finish() {
  std::uint64_t seen = 0;
  io::Deadline progress = io::Clock::now();
  for (auto pause = std::chrono::microseconds(100);;
       pause = std::min<decltype(pause)>(2 * pause, kBetweenLooks)) {
    std::uint64_t sent = 0;
    bool sending = false;
    bool may_send = arriving_.size() > 0;
    for (const auto& [key, entry] : sessions_) {
      sent += entry.session->origins().bytes_sent();
      sending |= entry.session->is_sending();
      may_send |= !entry.session->client_has_ended();
    }
    if (std::exchange(seen, sent) != sent) progress = io::Clock::now();
    const auto patience = sending ? io::Deliveries::kStallTime : io::Deliveries::kIdleTime;
    if ((!sending && !may_send) || io::Clock::now() >= progress + patience) break;
    co_await io::pause(pause);
  }
  for (auto next = sessions_.begin(); next != sessions_.end();) {
    const auto& [key, entry] = *next++;
    if (!entry.session->is_sending()) forget(key);
  }
  io_.stop();
}

}  // namespace cordon::inspector
