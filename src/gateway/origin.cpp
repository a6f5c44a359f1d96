#include "origin.hpp"

namespace cordon::gateway {
namespace {

using io::Flow;
using io::Task;
namespace http = wire::http;

/// What is kept of a response's head while its body passes.
struct ResponseSummary {
  int status = 0;
  http::Framing body;
};

wire::Parsed<ResponseSummary> summarise_response(std::string_view bytes, std::string_view method) {
  constexpr std::string_view kStart = "HTTP/";
  if (!kStart.starts_with(bytes.substr(0, kStart.size()))) return {wire::Progress::kInvalid};
  const wire::Parsed<http::Response> head = http::parse_response(bytes, method);
  return {head.progress, {head.value.status, head.value.framing}, head.size};
}

}  // namespace

Origin::Origin(Context& context, std::shared_ptr<io::Stream> client, Control::Answer answer)
    : context_(context),
      client_(std::move(client)),
      id_(answer.id),
      is_inspector_(answer.inspected),
      stream_(context.io, std::move(answer.socket)),
      delivery_(context.deliveries, *client_, stream_,
                [this](const io::Tally& tally) { tally_ = tally; }) {
  context_.origins.insert(this);
  if (!std::exchange(context_.watches_for_probes, true)) {
    context_.tasks.spawn(watch_for_probes(context_));
  }
}

Task<> Origin::hand_over_client() {
  const int client = client_->socket().fd();
  if (sys::send_packet(stream_.socket().fd(), "!", {&client, 1})) {
    Task<bool> writing = stream_.write(client_->take(std::string::npos));
    co_await std::move(writing);
  }
  dismiss();
}

Task<> Origin::watch_for_probes(Context& context) {
  constexpr std::chrono::milliseconds kPause{1000};
  while (!context.origins.empty()) {
    const auto pause = kPause + std::chrono::milliseconds(context.origins.size());
    co_await io::pause(pause);
    for (Origin* origin : context.origins) {
      if (!origin->probes_) continue;
      io::Stream& client = *origin->client_;
      const auto idle = origin->probes_->look(client.socket().fd());
      // A client that waits for room to send probes too.
      if (!idle || client.unread() > client.buffered().size()) continue;
      io::probe_when_idle(origin->stream_.socket().fd(), *idle);
      origin->probes_.reset();
    }
  }
  context.watches_for_probes = false;
}

Origin::~Origin() {
  if (!sending_) --context_.half_closed;
  context_.origins.erase(this);
  report_closed();
}

void Origin::report_closed() {
  if (std::exchange(reported_, true)) return;
  delivery_.settle();
  const io::Tally tally = tally_.value_or(io::Tally{stream_.bytes_written()});
  context_.control.send(
      wire::control::Closed{id_, tally.delivered, stream_.bytes_read(), tally.lost, tally.cut});
}

void Origin::note_claim(std::string_view authority, const policy::Destination& dialled) {
  const auto* name = std::get_if<policy::HostName>(&dialled.host);
  const bool is_bound = name != nullptr && !name->is_loopback();
  claim_ = is_bound ? dialled : policy::Destination::parse(authority, dialled.port);
  if (claim_) claim_->port = dialled.port;
}

void Origin::end_if_claim_is_denied() {
  if (!claim_ || !context_.judge.denies(*claim_)) return;
  stream_.reset();
  client_->reset();
}

bool Origin::expect_response(const http::Request& request) {
  if (!following_) return false;
  Expected expected{.may_switch = request.method == "CONNECT" || request.find("Upgrade")};
  for (const std::string_view method : {"HEAD", "CONNECT"}) {
    if (request.method == method) expected.method = method;
  }
  expected_.push_back(expected);
  return expected.may_switch;
}

Task<bool> Origin::await_responses(std::size_t count) {
  while (following_ && expected_.size() > count) co_await answered_.wait();
  co_return following_;
}

/// Gives kInvalid at the first byte that can't be followed, which stays buffered.
Task<Flow> Origin::forward_responses() {
  constexpr int kSwitchingProtocols = 101;
  while (!switched_) {
    const bool readable = co_await stream_.await_input();
    if (!readable) co_return Flow::kReadFailed;
    if (expected_.empty()) break;
    const Expected expected = expected_.front();
    const wire::Parsed<ResponseSummary> head =
        summarise_response(stream_.buffered(), expected.method);
    if (head.progress == wire::Progress::kInvalid) break;
    if (!head.done()) {
      const Flow flow = co_await stream_.read_more();
      if (flow == Flow::kReadFailed) co_return flow;
      if (flow != Flow::kOk) break;
      continue;
    }
    Task<Flow> forwarding =
        stream_.forward(*client_, stream_.take(head.size), http::BodyScanner(head.value.body));
    if (const Flow flow = co_await std::move(forwarding); flow != Flow::kOk) co_return flow;

    const int status = head.value.status;
    const bool agreed =
        expected.method == "CONNECT" ? status / 100 == 2 : status == kSwitchingProtocols;
    switched_ = agreed && expected.may_switch;
    if (status < 200) continue;
    expected_.erase(expected_.begin());
    answered_.notify();
  }
  co_return Flow::kInvalid;
}

Task<> Origin::answer_client(std::shared_ptr<Origin> self) {
  Flow flow = co_await self->forward_responses();
  self->following_ = false;
  self->answered_.notify();
  if (flow == Flow::kInvalid) flow = co_await self->stream_.forward_all(*self->client_);
  self->answering_ = false;
  self->answered_.notify();
  if (self->dismissed_) co_return;
  co_await self->pass_on(flow, *self->client_, self->sending_, self->sent_);
}

Task<> Origin::conclude(Flow flow) {
  if (flow == Flow::kEnded) {
    co_await stream_.flush(io::kNever);
    delivery_.settle();
  }
  if (std::exchange(sending_, false)) ++context_.half_closed;
  sent_.notify();
  co_await pass_on(flow, stream_, answering_, answered_);
}

Task<> Origin::pass_on(Flow flow, io::Stream& to, const bool& other_runs,
                       io::Event& other_changed) {
  if (flow == Flow::kEnded) co_return to.half_close();
  const io::Deadline deadline = io::after(context_.limits.closing);
  if (flow != Flow::kWriteFailed) co_await to.flush(deadline);
  // A peer that has stopped listening may have said why first, as with an early 413.
  while (flow == Flow::kWriteFailed && other_runs) {
    if (!co_await other_changed.wait(deadline)) break;
  }
  io::Stream& from = &to == &stream_ ? *client_ : stream_;
  if (flow == Flow::kWriteFailed) co_await from.flush(deadline);
  stream_.reset();
  client_->reset();
}

Task<> Origin::watch_client(std::shared_ptr<Origin> self) {
  if (!self->answering_) co_return;
  const bool was_reset = co_await self->client_->await_reset();
  if (was_reset) co_await self->conclude(Flow::kReadFailed);
}

void Origin::dismiss() {
  dismissed_ = true;
  waive_rest();
  stream_.close();
}

}  // namespace cordon::gateway
