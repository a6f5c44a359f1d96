#include "origins.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "cordon/io/keep_alive.hpp"

namespace cordon::inspector {
namespace {

using policy::Reason;
using wire::control::Closed;
using wire::control::Protocol;

constexpr std::size_t kMaxOrigins = 128;

/// Whether the origin has neither spoken nor hung up, as it may if the client is slow to ask.
bool is_untouched(const sys::Fd& socket, bool may_speak) {
  char byte = 0;
  const long count = ::recv(socket.get(), &byte, 1, MSG_PEEK | MSG_DONTWAIT);
  return count < 0 ? errno == EAGAIN : count > 0 && may_speak;
}

}  // namespace

Origins::Origins(Context& context, const policy::Destination& destination, Calls calls,
                 std::uint32_t id, sys::Fd socket)
    : context_(context),
      destination_(destination),
      calls_(std::move(calls)),
      spare_id_(id),
      spare_(std::move(socket)) {}

void Origins::speak(bool tls, bool http2) {
  tls_ = tls;
  clear_http2_ = !tls && http2;
}

bool Origins::place(const std::shared_ptr<Inspection>& inspection) {
  if (std::ranges::count(origins_, inspection, &Origin::first) > 0) return false;
  const Exchange& exchange = inspection->exchange();
  for (Origin& origin : origins_) {
    if (!origin.end || !origin.end->can_take(exchange)) continue;
    inspection->send_by(*origin.end);
    return true;
  }
  // A connection that is being made may turn out to take any number of requests.
  const bool may_share = !origin_speaks_http1_ && exchange.upgrade.empty() &&
                         std::ranges::any_of(origins_, [](const Origin& o) { return !o.end; });
  if (may_share || origins_.size() >= kMaxOrigins) return false;

  Origin& origin = origins_.emplace_back();
  origin.first = inspection;
  if (spare_id_ != 0) {
    origin.id = std::exchange(spare_id_, 0);
    sys::Fd socket = std::move(spare_);
    if (is_untouched(socket, clear_http2_)) {
      connect(origin, std::move(socket));
      return true;
    }
    report_closed(origin);
  }
  origin.id = calls_.dial(tls_ || clear_http2_ ? Protocol::kOpaque : Protocol::kHttp);
  return true;
}

void Origins::dialled(std::uint32_t id, sys::Fd socket, Reason failure) {
  const auto origin = std::ranges::find(origins_, id, &Origin::id);
  if (origin == origins_.end()) return;
  if (socket) return connect(*origin, std::move(socket));
  origin->first->refuse({failure}, false);
  report_closed(*origin);
  origins_.erase(origin);
}

void Origins::connect(Origin& origin, sys::Fd socket) {
  io::probe_when_idle(socket.get(), io::kUsualIdleTime);
  origin.link.emplace(context_.io, std::move(socket), calls_.wake);
  if (!tls_) return;
  // Few servers take a WebSocket over HTTP/2.
  const bool offer_http2 = origin.first->exchange().upgrade.empty();
  origin.link->start_tls(context_.tls.client_for(origin.first->host(), offer_http2));
}

// This is the one place where a connection gets an end, so no request precedes the handshake.
void Origins::finish_connecting(Origin& origin) {
  Link& link = *origin.link;
  const std::shared_ptr<Inspection> first = std::move(origin.first);
  const bool upgrades = !first->exchange().upgrade.empty();
  if (link.is_shaking_hands()) {
    link.pipe.closing = true;
    first->refuse(
        link.certificate_failed()
            ? Refusal{Reason::kBadCertificate, link.failure()}
            : Refusal{Reason::kUnreachable,
                      "TLS: " + (link.failure().empty() ? "it hung up" : link.failure())});
    return;
  }
  const bool http2 = link.chose_http2() || (clear_http2_ && !upgrades);
  if (!upgrades) origin_speaks_http1_ = !http2;
  origin.end = http2 ? http2_origin_end(link.pipe, tls_) : http1_origin_end(link.pipe);
  if (first->wants_origin()) first->send_by(*origin.end);
}

bool Origins::receive() {
  bool moved = false;
  for (Origin& origin : origins_) {
    if (!origin.link) continue;
    moved |= origin.link->receive();
    if (origin.first && (!origin.link->is_shaking_hands() || origin.link->pipe.ended())) {
      finish_connecting(origin);
      moved = true;
    }
    if (origin.end) moved |= origin.end->step();
  }
  return moved;
}

bool Origins::send() {
  bool moved = false;
  origins_.remove_if([&](Origin& origin) {
    if (!origin.link) return false;
    Link& link = *origin.link;
    if (origin.end) moved |= origin.end->step();
    const bool is_done = origin.end ? origin.end->is_done() : !origin.first;
    link.pipe.closing |= is_done;
    moved |= link.send();
    if (!is_done || !link.is_flushed()) return false;
    // As when it wants a client certificate.
    if (origin.end && !link.failure().empty())
      context_.book.report(destination_, Reason::kBadResponse, "TLS: " + link.failure());
    report_closed(origin);
    return moved = true;
  });
  return moved;
}

void Origins::report_closed(Origin& origin, std::uint64_t lost, bool cut) {
  Closed closed{.id = origin.id, .bytes_lost = lost};
  if (origin.link) {
    closed.bytes_out = origin.link->bytes_written();
    closed.bytes_in = origin.link->bytes_read();
    if (cut) closed.bytes_lost += origin.link->unsent();
    if (cut && closed.bytes_lost > 0) origin.link->reset_on_close();
  }
  closed.cut = cut && closed.bytes_lost > 0;
  origin.end.reset();
  origin.link.reset();
  context_.book.tell(closed);
}

void Origins::close(std::uint64_t lost, bool cut) {
  for (Origin& origin : origins_) report_closed(origin, std::exchange(lost, 0), cut);
  origins_.clear();
  spare_.reset();
  if (spare_id_ != 0) context_.book.tell(Closed{.id = std::exchange(spare_id_, 0)});
}

std::uint64_t Origins::unsent() const {
  std::uint64_t count = 0;
  for (const Origin& origin : origins_) {
    if (origin.end && !origin.link->cannot_send()) count += origin.link->unsent();
  }
  return count;
}

std::uint64_t Origins::bytes_sent() const {
  std::uint64_t count = 0;
  for (const Origin& origin : origins_) count += origin.link ? origin.link->bytes_sent() : 0;
  return count;
}

std::size_t Origins::trim() {
  std::size_t held = 0;
  for (Origin& origin : origins_) held += origin.link ? origin.link->trim() : 0;
  return held;
}

}  // namespace cordon::inspector
