#include "control_server.hpp"

#include <array>

#include "cordon/sys/channel.hpp"

namespace cordon::egress {
namespace {

namespace control = wire::control;
using policy::Reason;

constexpr int kPacketsPerTurn = 64;

/// A client that hangs up sooner than this changed its mind; a later one was kept waiting.
constexpr std::chrono::milliseconds kNoticeableWait{500};

Attempt attempt_on(const std::string& host, std::uint16_t port, Reason reason) {
  if (auto parsed = policy::parse_host(host)) {
    return {.destination = {std::move(*parsed), port}, .reason = reason};
  }
  return {.destination = {policy::HostName::parse("unparsable.invalid").value(), port},
          .reason = Reason::kInvalidHost,
          .detail = host};
}

}  // namespace

ControlServer::ControlServer(asio::io_context& io, sys::Fd channel, Dialer& dialer,
                             NameQueries& names, Reporter& reporter, std::function<void()> gone)
    : channel_(io, std::move(channel)),
      dialer_(dialer),
      names_(names),
      reporter_(reporter),
      gone_(std::move(gone)),
      tasks_(io) {
  sys::set_nonblocking(channel_.fd());
  tasks_.spawn(serve());
}

void ControlServer::carry_changes() {
  carries_changes_ = true;
  reporter_.live.to_gateway_ = [this](control::Message message, sys::Fd socket) {
    send({std::move(message), std::move(socket)});
  };
}

void ControlServer::send_finish() { send({.message = control::Finish{}}); }

void ControlServer::stop() {
  if (gone_ && !open_.empty()) channel_.hang_up([this] { return receive(); });
  for (const auto& [id, open] : std::exchange(open_, {})) {
    if (!open.connected) continue;
    open.transfer->closed({});
    reporter_.observer.lost((sightings_ != nullptr ? "the inspector" : "the gateway") +
                            std::string(" never said how much was delivered to ") +
                            open.transfer->attempt.destination.text());
  }
}

io::Task<> ControlServer::serve() {
  bool open = true;
  while (open) {
    co_await channel_.readable();
    open = receive();
  }
  std::exchange(gone_, nullptr)();
}

bool ControlServer::receive() {
  std::array<char, control::kMaxPacket> buffer;
  for (int i = 0; i < kPacketsPerTurn; ++i) {
    const sys::Packet packet = sys::receive_packet(channel_.fd(), buffer);
    if (packet.size < 0 && errno == EAGAIN) break;
    // A gateway that exits with answers unread leaves this error ahead of its last packets.
    if (packet.size < 0 && errno == ECONNRESET) continue;
    if (packet.size <= 0 || !packet.fds.empty()) return false;
    const auto message = control::decode(std::string_view(buffer.data(), packet.size));
    if (!message || !handle(*message) || outbox_.size() > kMaxUnreadAnswers) return false;
  }
  return true;
}

bool ControlServer::handle(const control::Message& message) {
  if (const auto* request = std::get_if<control::Dial>(&message)) return on_dial(*request);
  if (const auto* refused = std::get_if<control::Refused>(&message)) return on_refused(*refused);
  if (const auto* question = std::get_if<control::Resolve>(&message)) {
    tasks_.spawn(resolve(*question));
    return true;
  }
  if (const auto* question = std::get_if<control::Ask>(&message); question && carries_changes_) {
    tasks_.spawn(ask(*question));
    return true;
  }
  if (const auto* commit = std::get_if<control::Commit>(&message); commit && carries_changes_) {
    reporter_.live.confirmed_ = *commit;
    reporter_.live.confirmation_.notify();
    return true;
  }
  if (const auto* seen = std::get_if<control::Seen>(&message)) return on_seen(*seen);
  const auto* closed = std::get_if<control::Closed>(&message);
  if (closed != nullptr) on_closed(*closed);
  return closed != nullptr;
}

bool ControlServer::on_dial(const control::Dial& request) {
  if (open_.contains(request.id)) return false;
  Attempt attempt = attempt_on(request.host, request.port, Reason::kOverloaded);
  if (request.port == 0) attempt.reason = Reason::kPortNotListed;
  if (attempt.reason != Reason::kOverloaded || dialling_ >= kMaxDialling ||
      open_.size() >= kMaxConnections) {
    reject(request.id, attempt);
    return true;
  }
  open_.emplace(request.id, Open{.transfer = std::make_shared<Transfer>(reporter_, attempt),
                                 .since = io::Clock::now()});
  ++dialling_;
  const io::Tasks::Id task = tasks_.spawn(dial(request.id, request.protocol));
  if (const auto found = open_.find(request.id); found != open_.end())
    found->second.dialling = task;
  return true;
}

bool ControlServer::on_refused(const control::Refused& refused) {
  const auto reason = policy::reason_from(refused.reason);
  if (!reason || policy::verdict_of(*reason) == policy::Verdict::kAllowed) return false;
  Attempt attempt = attempt_on(refused.host, refused.port, *reason);
  if (attempt.detail.empty()) attempt.detail = refused.detail;
  attempt.inspected = sightings_ != nullptr;
  reporter_.observer.attempted(attempt);
  return true;
}

void ControlServer::on_closed(const control::Closed& closed) {
  const auto entry = open_.extract(closed.id);
  if (!entry) return;  // The gateway gave up just as it was sent a Rejected.
  Open& open = entry.mapped();
  if (open.connected) return open.transfer->closed(closed);

  reporter_.tell_loss(open.transfer->attempt.destination.text(),
                      {0, closed.bytes_lost, closed.cut});

  --dialling_;
  tasks_.cancel(open.dialling);
  if (io::Clock::now() - open.since >= kNoticeableWait) {
    open.transfer->attempt.reason = Reason::kTimedOut;
    open.transfer->attempt.detail = "the client stopped waiting";
    reporter_.observer.attempted(open.transfer->attempt);
  }
}

io::Task<> ControlServer::dial(std::uint32_t id, control::Protocol protocol) {
  auto dialling = dialer_.dial(open_.at(id).transfer, protocol);
  Dialled dialled = co_await std::move(dialling);
  --dialling_;
  if (dialled.socket && dialled.attempt.inspected && sightings_ == nullptr)
    co_return interpose(id, std::move(dialled));
  if (dialled.socket) {
    Open& open = open_.at(id);
    open.connected = true;
    const std::shared_ptr<Transfer> transfer = open.transfer;
    send({.message = control::Connected{id}, .socket = std::move(dialled.socket)});
    co_return transfer->connected(dialled.attempt, dialled.asked_proxy);
  }
  open_.erase(id);
  if (dialled.needs_protocol) co_return send({.message = control::NeedProtocol{id}});
  reject(id, dialled.attempt);
}

io::Task<> ControlServer::resolve(control::Resolve question) {
  const control::Resolved failure{question.id, control::Found::kFailure};
  if (resolving_ >= kMaxResolving) co_return send({.message = failure});
  ++resolving_;
  auto answering = names_.answer(question);
  const control::Resolved resolved = co_await std::move(answering);
  --resolving_;
  send({.message = outbox_.size() < kMaxResolving ? resolved : failure});
}

io::Task<> ControlServer::ask(control::Ask question) {
  std::optional<Attempt> refusal = attempt_on(question.host, question.port, Reason::kNotListed);
  if (asking_ >= kMaxAsking) {
    refusal->detail = "too many connections are waiting for an answer";
  } else if (!reporter_.live.ask) {
    refusal->detail = "only a named sandbox can ask";
  } else if (refusal->reason == Reason::kNotListed && question.port != 0) {
    ++asking_;
    auto waiting = reporter_.live.ask(refusal->destination);
    refusal = co_await std::move(waiting);
    --asking_;
  }
  if (refusal) co_return reject(question.id, *refusal);
  send({.message = control::Approved{question.id}});
}

void ControlServer::reject(std::uint32_t id, const Attempt& attempt) {
  // First, so that the reason is on stderr before the client's error.
  reporter_.observer.attempted(attempt);
  send({.message = control::Rejected{id, static_cast<std::uint8_t>(attempt.reason)}});
}

void ControlServer::send(Answer answer) {
  outbox_.push_back(std::move(answer));
  if (outbox_.size() == 1 && !send_queued()) tasks_.spawn(send_when_writable());
}

bool ControlServer::send_queued() {
  while (!outbox_.empty()) {
    Answer& answer = outbox_.front();
    const int sockets[] = {answer.socket.get(), answer.second_socket.get()};
    const std::span<const int> fds(sockets, answer.second_socket ? 2 : answer.socket ? 1 : 0);
    if (!sys::send_packet(channel_.fd(), control::encode(answer.message), fds)) {
      if (errno == EAGAIN) return false;
      if (errno == ETOOMANYREFS) {  // This user has too many descriptors in transit.
        if (std::holds_alternative<control::AddSocket>(answer.message)) {
          answer.socket.reset();  // The gateway's Commit will say so.
          continue;
        }
        const auto* order = std::get_if<control::Inspect>(&answer.message);
        const std::uint32_t id =
            order != nullptr ? order->id : std::get<control::Connected>(answer.message).id;
        if (const auto entry = open_.extract(id)) {
          reporter_.observer.attempted(
              {entry.mapped().transfer->attempt.destination, Reason::kOverloaded});
        }
        answer = {.message = control::Rejected{id, static_cast<std::uint8_t>(Reason::kOverloaded)}};
        continue;
      }
    }
    outbox_.pop_front();  // After any other error, serve() finds the gateway gone.
  }
  return true;
}

io::Task<> ControlServer::send_when_writable() {
  bool open = true;
  while (open && !send_queued()) open = co_await channel_.writable();
}

}  // namespace cordon::egress
