#include "connection.hpp"

#include "cordon/wire/tls.hpp"
#include "services.hpp"

namespace cordon::gateway {
namespace {

using io::Flow;
using io::Task;
namespace http = wire::http;
using policy::Reason;
using wire::Opening;
using wire::control::Protocol;

constexpr std::uint16_t kHttpPort = 80;
constexpr std::uint16_t kHttpsPort = 443;

std::string explain(const Refusal& refusal) {
  if (!refusal.explanation.empty()) return refusal.explanation;
  const std::optional<policy::Host> host = policy::parse_host(refusal.host);
  if (!host) return std::string(policy::code_of(refusal.reason));
  return policy::describe({*host, refusal.port}, refusal.reason, refusal.detail);
}

bool is_decided(Opening opening) {
  return opening != Opening::kLikelyHttpOrTls && opening != Opening::kUndecided;
}

std::size_t leading_line_ends(std::string_view bytes) {
  return std::min(bytes.find_first_not_of("\r\n"), bytes.size());
}

}  // namespace

Connection::Connection(Context& context, sys::Fd client)
    : context_(context), client_(std::make_shared<io::Stream>(context.io, std::move(client))) {}

Task<> Connection::serve_transparent(policy::Destination dialled) {
  dialled = as_localhost(context_.judge, dialled);
  const std::optional<Refusal> refusal = co_await open(dialled);
  if (refusal) co_return refuse_by_reset(*refusal);
  co_await relay();
}

// The origin is dialled before the client has spoken, since it may be the one to speak first. That
// waits only where the route depends on what the client speaks.
Connection::Outcome Connection::open(policy::Destination destination) {
  filter_.emplace(context_.judge, context_.named(destination));
  std::optional<Refusal> refusal = filter_->check_destination();
  if (refusal) refusal = co_await appeal(*refusal);
  if (refusal) co_return refusal;
  if (const auto early = context_.early_dials.extract(filter_->destination())) {
    origin_ = std::make_shared<Origin>(context_, client_, std::move(early.mapped()->answer));
    early.mapped()->taken.notify();
    co_return std::nullopt;
  }
  co_return co_await dial(expected_protocol(filter_->decision()));
}

Connection::Outcome Connection::appeal(Refusal refusal) {
  const policy::Destination& destination = filter_->destination();
  if (!context_.judge.asks(destination)) co_return refusal;
  const std::optional<Refusal> answer = co_await context_.control.ask(destination);
  co_return answer ? answer : filter_->check_destination();
}

Connection::Outcome Connection::dial(Protocol protocol) {
  const policy::Destination& destination = filter_->destination();
  Control::Answer answer = co_await context_.control.dial(destination, protocol, client_.get());
  if (answer.needs_protocol && destination.port == kHttpsPort) {
    answer = co_await context_.control.dial(destination, Protocol::kOpaque, client_.get());
  }
  if (answer.socket) {
    origin_ = std::make_shared<Origin>(context_, client_, std::move(answer));
    co_return std::nullopt;
  }
  if (answer.needs_protocol && protocol != Protocol::kUnknown) {
    co_return filter_->refusal(Reason::kUpstreamFailed);
  }
  co_return answer.refusal;
}

Task<Opening> Connection::peek_opening(io::Clock::duration patience) {
  const io::Deadline deadline = io::after(patience);
  Opening opening = wire::classify_opening(client_->buffered());
  while (!is_decided(opening)) {
    if (co_await client_->read_more(deadline) != Flow::kOk) break;
    opening = wire::classify_opening(client_->buffered());
  }
  co_return opening;
}

Task<> Connection::relay() {
  const Limits& limits = context_.limits;
  if (!origin_) {
    const bool on_web_port = filter_->destination().port == kHttpPort;
    const Opening guess =
        co_await peek_opening(on_web_port ? limits.message : limits.protocol_guess);
    const Protocol protocol = guess == Opening::kHttp ? Protocol::kHttp : Protocol::kOpaque;
    const std::optional<Refusal> refusal = co_await dial(protocol);
    if (refusal) co_return refuse_by_reset(*refusal);
  }
  if (origin_->is_inspector()) co_return co_await origin_->hand_over_client();
  context_.tasks.spawn(Origin::answer_client(origin_));
  if (filter_->has_paths()) {
    const Opening opening = co_await peek_opening(limits.message);
    if (opening == Opening::kHttp || !is_decided(opening)) {
      co_return co_await relay_requests(Targets::kOrigin);
    }
    co_return refuse_by_reset(filter_->refusal(Reason::kPathNotListed, "not plain HTTP"));
  }

  const Opening opening = co_await read_opening();
  if (opening == Opening::kHttp) co_return co_await relay_requests(Targets::kOrigin);
  if (opening == Opening::kTls) co_return co_await relay_tls();
  if (opening == Opening::kHttp2) {
    if (const auto refusal = filter_->check_http2()) co_return refuse_by_reset(*refusal);
  }
  if (opening == Opening::kUndecided) co_return co_await conclude(Flow::kReadFailed);
  co_await relay_rest();
}

// Another protocol may send a few bytes and wait for an answer, so bytes that can't be classified
// yet are forwarded. They also stay buffered: if they turn out to begin HTTP or TLS, the rest is
// held back until it is checked. Returns kUndecided only if the connection has broken.
Task<Opening> Connection::read_opening() {
  while (true) {
    const Opening opening = wire::classify_opening(client_->buffered());
    if (is_decided(opening)) co_return opening;

    Flow flow = Flow::kTimedOut;
    if (opening == Opening::kLikelyHttpOrTls && client_->buffered().size() > sent_early_) {
      flow = co_await client_->read_more(io::after(context_.limits.opening_pause));
    }
    if (flow == Flow::kTimedOut) {
      std::string fresh(client_->buffered().substr(sent_early_));
      sent_early_ += fresh.size();
      Task<bool> writing = origin_->stream().write(std::move(fresh));
      const bool written = co_await std::move(writing);
      if (!written) co_return Opening::kUndecided;
      flow = co_await client_->read_more();
    }
    // Some servers take the end of the stream for the end of a line.
    if (flow == Flow::kEnded) {
      const Opening last = wire::classify_opening(std::string(client_->buffered()) + "\n");
      co_return last == Opening::kHttp ? last : Opening::kOther;
    }
    if (flow == Flow::kOverloaded) context_.control.report(unreadable(flow));
    if (flow != Flow::kOk) co_return Opening::kUndecided;
  }
}

Task<> Connection::relay_tls() {
  const io::Received<wire::tls::ClientHello> hello =
      co_await client_->read(wire::tls::parse_client_hello, context_.limits.message);
  if (hello.flow == Flow::kReadFailed) co_return co_await conclude(hello.flow);
  std::optional<Refusal> refusal;
  if (hello.flow != Flow::kOk) refusal = unreadable(hello.flow);
  if (hello.value.server_name) refusal = filter_->check_server_name(*hello.value.server_name);
  if (hello.value.server_name)
    origin_->note_claim(*hello.value.server_name, filter_->destination());
  if (!refusal) co_return co_await relay_rest();
  Task<> refusing = refuse(*refusal, std::string(wire::tls::kAccessDenied));
  co_await std::move(refusing);
}

Task<> Connection::relay_requests(Targets targets) {
  while (true) {
    io::Received<http::Request> received =
        co_await client_->read(http::parse_request, context_.limits.message);
    const bool between_requests =
        leading_line_ends(client_->buffered()) == client_->buffered().size();
    if (received.flow == Flow::kReadFailed || (received.flow == Flow::kEnded && between_requests)) {
      co_return co_await conclude(received.flow);
    }
    Task<CheckedRequest> checking = check_request(std::move(received), targets);
    CheckedRequest request = co_await std::move(checking);
    if (request.refusal) co_return co_await refuse_request(*request.refusal);

    Task<Flow> sending = client_->forward(origin_->stream(), std::move(request.head),
                                          http::BodyScanner(request.body));
    const Flow flow = co_await std::move(sending);
    if (flow == Flow::kInvalid || flow == Flow::kOverloaded)
      context_.control.report(unreadable(flow));
    if (flow != Flow::kOk) co_return co_await conclude(flow);

    co_await origin_->await_responses(request.may_switch ? 0 : context_.limits.pipelined_requests);
    if (origin_->switched()) co_return co_await relay_rest();
  }
}

Task<Connection::CheckedRequest> Connection::check_request(io::Received<http::Request> received,
                                                           Targets targets) {
  CheckedRequest checked;
  http::Request& request = received.value;
  const std::optional<policy::Destination> previous =
      filter_ ? std::optional(filter_->destination()) : std::nullopt;
  if (received.flow != Flow::kOk) checked.refusal = unreadable(received.flow);
  if (!checked.refusal && targets == Targets::kProxy) {
    checked.refusal = route_proxy_request(request);
    if (!checked.refusal) {
      checked.refusal = filter_->check_destination();
      if (checked.refusal) checked.refusal = co_await appeal(*checked.refusal);
    }
  }
  if (!checked.refusal) checked.refusal = filter_->check_request(request);
  if (checked.refusal) co_return checked;

  if (previous != filter_->destination()) {
    if (origin_) {
      if (!co_await origin_->await_responses()) {
        // The last response runs until its connection closes, so no other can follow it.
        checked.refusal = filter_->refusal(Reason::kUnreachable);
        checked.refusal->known_to_supervisor = true;
        co_return checked;
      }
      std::exchange(origin_, nullptr)->dismiss();
    }
    checked.refusal = co_await dial(Protocol::kHttp);
    // The supervisor may have dialled under newer rules than those that the request has passed.
    if (!checked.refusal) checked.refusal = filter_->check_request(request);
    if (checked.refusal) co_return checked;
    context_.tasks.spawn(Origin::answer_client(origin_));
  }
  // The filter leaves such requests to the inspector, which a connection from before a live change
  // doesn't pass through.
  if (filter_->has_paths() && filter_->decision().inspected && !origin_->is_inspector()) {
    checked.refusal = filter_->refusal(Reason::kPathNotListed, "the rules changed; connect again");
    co_return checked;
  }
  // A request line has one valid spelling, so the bytes sent early also begin the rewritten head.
  const std::string original = client_->take(received.size);
  sent_early_ -= std::min(sent_early_, leading_line_ends(original));
  checked.head = request.text().erase(0, std::exchange(sent_early_, 0));
  checked.body = request.framing;
  origin_->note_claim(request.find("Host").value_or(""), filter_->destination());
  checked.may_switch = origin_->expect_response(request);
  co_return checked;
}

Task<> Connection::relay_rest() {
  client_->take(std::exchange(sent_early_, 0));
  const Flow flow = co_await client_->forward_all(origin_->stream());
  co_await conclude(flow);
}

Refusal Connection::unreadable(Flow flow) const {
  const Reason reason = flow == Flow::kOverloaded ? Reason::kOverloaded : Reason::kMalformedRequest;
  if (filter_) return filter_->refusal(reason);
  const auto link = policy::LinkAddresses::within(context_.judge.policy().synthetic_range);
  return Refusal::of({link.gateway, link.kHttpProxyPort}, reason);
}

Task<> Connection::conclude(Flow flow) {
  if (!origin_) co_return;
  if (flow == Flow::kEnded) context_.tasks.spawn(Origin::watch_client(origin_));
  co_await origin_->conclude(flow);
}

Task<> Connection::refuse(const Refusal& refusal, std::string answer) {
  context_.control.report(refusal);
  if (origin_) {
    if (sent_early_ > 0) origin_->stream().reset();
    std::exchange(origin_, nullptr)->dismiss();
  }
  const io::Deadline deadline = io::after(context_.limits.closing);
  Task<bool> writing = client_->write(std::move(answer), deadline);
  if (co_await std::move(writing)) co_await client_->close_gracefully(deadline);
}

Task<> Connection::refuse_request(Refusal refusal) {
  context_.control.report(refusal);
  refusal.known_to_supervisor = true;
  // The refusal must follow the responses to earlier requests. If those can't be told apart, the
  // connection is only closed.
  if (origin_ && sent_early_ == 0) {
    const bool all_answered = co_await origin_->await_responses();
    if (!all_answered) {
      origin_->waive_rest();
      co_return co_await conclude(Flow::kEnded);
    }
  }
  Task<> refusing = refuse(refusal, http::closing_response(policy::http_status_of(refusal.reason),
                                                           "cordon: " + explain(refusal) + "\n"));
  co_await std::move(refusing);
}

void Connection::refuse_by_reset(const Refusal& refusal) {
  context_.control.report(refusal);
  if (origin_) origin_->dismiss();
  client_->reset();
}

}  // namespace cordon::gateway
