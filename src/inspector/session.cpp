#include "session.hpp"

#include <algorithm>
#include <utility>

#include "cordon/wire/opening.hpp"
#include "cordon/wire/tls.hpp"
#include "names.hpp"

namespace cordon::inspector {
namespace {

using policy::Reason;
using wire::Opening;

constexpr int kStepsPerTurn = 16;

}  // namespace

Session::Session(Context& context, policy::Destination destination, const Origins::Calls& calls,
                 Sockets sockets)
    : context_(context),
      destination_(std::move(destination)),
      client_(context.io, std::move(sockets.client), calls.wake),
      origins_(context, destination_, calls, sockets.origin_id, std::move(sockets.origin)) {
  client_.pipe.in.append(sockets.early);
}

Session::State Session::run() {
  for (int steps = 0; step();) {
    if (++steps == kStepsPerTurn) return State::kBusy;
  }
  if (!client_gone_) return State::kWaiting;
  if (is_sending()) return State::kDraining;
  origins_.close();
  if (!client_.is_flushed()) return State::kWaiting;
  if (end_ && end_->needs_reset()) {
    client_.reset_on_close();
    return client_.unsent() > 0 && !client_.pipe.ended() ? State::kDraining : State::kOver;
  }
  // Closing with bytes unread would reset the connection, and the client might miss its answer.
  return client_.pipe.ended() || client_.cannot_send() ? State::kOver : State::kWaiting;
}

// In the order in which a request and then its response travel.
bool Session::step() {
  bool moved = client_.receive();
  if (moved) context_.catch_up();
  if (client_gone_) {
    client_.pipe.in.clear();
  } else {
    moved |= end_ ? end_->step() : open();
  }
  for (const std::shared_ptr<Inspection>& inspection : inspections_) {
    moved |= inspection->step();
    if (inspection->wants_origin()) moved |= origins_.place(inspection);
  }
  moved |= origins_.send();

  moved |= origins_.receive();
  for (const std::shared_ptr<Inspection>& inspection : inspections_) moved |= inspection->step();
  if (end_ && !client_gone_) moved |= end_->step();
  if (client_.cannot_send()) client_.pipe.out.clear();
  moved |= notice_client_gone();
  moved |= client_.send();
  inspections_.remove_if([](const auto& inspection) { return inspection->is_over(); });
  return moved;
}

bool Session::open() {
  Pipe& pipe = client_.pipe;
  if (client_.is_shaking_hands()) {
    if (!pipe.ended()) return false;
    if (client_.certificate_failed()) {
      context_.book.report(destination_, Reason::kCaNotTrusted, client_.failure());
    } else if (!client_.failure().empty()) {
      context_.book.report(destination_, Reason::kMalformedRequest, "TLS: " + client_.failure());
    }
    return client_gone_ = pipe.closing = true;
  }
  const Opening opening =
      client_.chose_http2() ? Opening::kHttp2 : wire::classify_opening(pipe.in.view());
  if (opening == Opening::kTls && !tls_) return open_tls();
  if (opening == Opening::kUndecided || opening == Opening::kLikelyHttpOrTls) {
    return client_gone_ = pipe.closing = pipe.ended();
  }
  if (opening != Opening::kHttp && opening != Opening::kHttp2) {
    refuse_connection(Reason::kMalformedRequest,
                      "only HTTP may go to a host with a secret or an HTTPS rule", "");
    return true;
  }
  ClientEnd::Listener listener{.accept =
                                   [this](std::shared_ptr<Exchange> exchange) {
                                     inspections_.push_back(std::make_shared<Inspection>(
                                         context_.book, destination_, tls_, std::move(exchange)));
                                   },
                               .refuse =
                                   [this](Reason reason, std::string detail) {
                                     context_.book.report(destination_, reason, std::move(detail));
                                   }};
  const bool http2 = opening == Opening::kHttp2;
  end_ = (http2 ? http2_client_end : http1_client_end)(pipe, std::move(listener));
  origins_.speak(tls_, http2);
  return true;
}

bool Session::open_tls() {
  Pipe& pipe = client_.pipe;
  const wire::Parsed<wire::tls::ClientHello> hello = wire::tls::parse_client_hello(pipe.in.view());
  if (hello.progress == wire::Progress::kIncomplete)
    return client_gone_ = pipe.closing = pipe.ended();
  const std::optional<policy::Host> host =
      hello.value.server_name ? policy::parse_host(*hello.value.server_name) : destination_.host;
  if (!hello.done()) {
    refuse_connection(Reason::kMalformedRequest, "", wire::tls::kAccessDenied);
  } else if (!host || !agrees(*host, destination_.host)) {
    refuse_connection(Reason::kNameMismatch, host ? policy::host_text(*host) : "",
                      wire::tls::kAccessDenied);
  } else {
    tls_ = true;
    client_.start_tls(context_.tls.server_for(*host));
  }
  return true;
}

void Session::refuse_connection(Reason reason, std::string detail, std::string_view answer) {
  context_.book.report(destination_, reason, std::move(detail));
  client_.pipe.out.append(answer);
  client_gone_ = client_.pipe.closing = true;
}

bool Session::notice_client_gone() {
  if (client_gone_ || !end_) return false;
  const Pipe& pipe = client_.pipe;
  const auto is_whole = [](const auto& inspection) { return inspection->exchange().upload.ended; };
  // What a client sent before it vanished is still read.
  const bool vanished =
      (client_.cannot_send() || pipe.end == Pipe::End::kBroken) &&
      (std::ranges::all_of(inspections_, is_whole) || (pipe.ended() && pipe.in.empty()));
  if (!end_->is_done() && !vanished) return false;
  client_gone_ = true;
  client_.pipe.closing = !end_->needs_reset();
  for (const std::shared_ptr<Inspection>& inspection : inspections_) {
    if (!is_whole(inspection)) inspection->exchange().cancelled = true;
  }
  return true;
}

bool Session::is_sending() const {
  const auto is_sending = [](const auto& inspection) { return inspection->is_sending(); };
  return std::ranges::any_of(inspections_, is_sending) || origins_.unsent() > 0;
}

void Session::cut() {
  std::uint64_t lost = 0;
  bool uploads = false;
  for (const std::shared_ptr<Inspection>& inspection : inspections_) {
    if (!inspection->is_sending()) continue;
    lost += inspection->exchange().upload.bytes.size();
    uploads |= !inspection->exchange().upload.ended;
  }
  origins_.close(lost + (uploads ? client_.unread() : 0), true);
  client_.reset_on_close();
}

std::size_t Session::trim() {
  std::size_t held = client_.trim() + origins_.trim();
  for (const std::shared_ptr<Inspection>& inspection : inspections_) held += inspection->trim();
  return held;
}

}  // namespace cordon::inspector
