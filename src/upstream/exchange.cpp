#include "exchange.hpp"

#include "cordon/policy/text.hpp"
#include "tunnel.hpp"

namespace cordon::upstream {
namespace {

using io::Flow;
using io::Task;
namespace http = wire::http;

constexpr std::size_t kMaxErrorPage = std::size_t{1} << 20;
constexpr std::chrono::seconds kHandshakeTime{30};
constexpr std::chrono::seconds kOverdueTime{30};
constexpr std::chrono::seconds kLingerTime{10};

void close_after_this(http::Head& head) {
  for (const char* name : {"Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
                           "Proxy-Connection", "TE", "Upgrade"}) {
    head.remove(name);
  }
  head.set("Connection", "close");
}

std::string authority_of(const policy::Destination& destination) {
  std::string text = destination.text();
  return destination.port == 80 ? text.erase(text.rfind(':')) : text;
}

/// `head` again, with the fields of `response`.
std::string response_text(const std::string& head, const http::Response& response) {
  std::string text = head.substr(0, head.find('\n') + 1);
  for (const http::Field& field : response.fields) text += field.name + ": " + field.value + "\r\n";
  return text + "\r\n";
}

/// Some proxies quote the request in their error pages.
bool quotes_credentials(const std::string& page, const Credentials& credentials) {
  const std::string token = credentials.basic_token();
  return page.find(token.substr(0, token.find('='))) != std::string::npos ||
         policy::lower_case(page).find("proxy-authorization") != std::string::npos;
}

}  // namespace

std::optional<http::Request> request_for_proxy(http::Request request, const ProxyOrder& order) {
  if (const auto absolute = http::AbsoluteTarget::parse(request.target))
    request.target = absolute->path;
  // A proxy may answer TRACE with the request itself, credentials included.
  const std::string method = policy::lower_case(request.method);
  if (!request.target.starts_with('/') || method == "connect" || method == "trace")
    return std::nullopt;

  request.target = "http://" + authority_of(order.target) + request.target;
  if (policy::Destination::parse(request.find("Host").value_or(""), 80) != order.wanted) {
    request.set("Host", authority_of(order.wanted));
  }
  request.remove("Max-Forwards");  // At 0, the proxy would answer for itself.
  close_after_this(request);
  if (const auto credentials = order.proxy.credentials()) {
    request.set("Proxy-Authorization", "Basic " + credentials->basic_token());
  }
  return request;
}

Exchange::Exchange(Exchanges& all, sys::Fd client, sys::Fd proxy, ProxyOrder order,
                   std::shared_ptr<ConnectionObserver> observer)
    : all_(all),
      client_(std::make_shared<io::Stream>(all.io, std::move(client))),
      proxy_(std::make_shared<io::Stream>(all.io, std::move(proxy))),
      order_(std::move(order)),
      observer_(std::move(observer)) {}

Task<> Exchange::run(std::shared_ptr<Exchange> self) {
  io::Tasks& receivers = self->all_.receivers;
  io::Stream& client = *self->client_;
  const auto received =
      co_await client.read(http::parse_request, kHandshakeTime, io::after(kHandshakeTime));
  if (received.flow != Flow::kOk && received.flow != Flow::kInvalid) co_return;
  std::optional<http::Request> request;
  if (received.flow == Flow::kOk) request = request_for_proxy(received.value, self->order_);
  if (!request) {
    self->observer_->answered(0);
    receivers.spawn(conclude(
        self, http::closing_response(400, "cordon: this request can't go through a proxy\n")));
  } else if (received.value.lists("Upgrade", "websocket")) {
    Task<> tunnelling = run_tunnel(self);
    co_await std::move(tunnelling);
  } else {
    client.take(received.size);
    receivers.spawn(respond(self, request->method));
    co_await self->send(*request);
  }
}

io::Delivery Exchange::track_delivery() {
  return {all_.deliveries, *client_, *proxy_,
          [this](const io::Tally& tally) { observer_->settled(tally); }};
}

Task<> Exchange::send(const http::Request& request) {
  io::Delivery delivery = track_delivery();
  Task<Flow> sending =
      client_->forward(*proxy_, request.text(), http::BodyScanner(request.framing));
  const Flow flow = co_await std::move(sending);
  co_await proxy_->flush(io::kNever);
  if (flow == Flow::kOk && proxy_->unsent() == 0) delivery.waive();
  delivery.settle();
  if (flow != Flow::kOk) proxy_->half_close();

  // A proxy drops the part of a body that it still holds when its client goes.
  const std::size_t uploads = flow == Flow::kOk && request.framing.has_body() ? 1 : 0;
  all_.unanswered_uploads += uploads;
  for (io::Deadline deadline = io::after(kOverdueTime); !answered_; deadline = io::kNever) {
    co_await answer_.wait(deadline);
    if (!answered_) observer_->overdue();
  }
  all_.unanswered_uploads -= uploads;
}

/// Proxies drop an Upgrade from the requests that they forward, so browsers too ask for a tunnel.
Task<> Exchange::run_tunnel(std::shared_ptr<Exchange> self) {
  io::Tasks& receivers = self->all_.receivers;
  const auto failure =
      co_await open_tunnel(self->proxy_->socket(), self->order_, io::after(kHandshakeTime));
  if (failure) {
    receivers.spawn(conclude(self, self->fail(*failure)));
    co_return;
  }
  self->observer_->answered(0);
  const io::Delivery delivery = self->track_delivery();
  receivers.spawn(io::relay(self->proxy_, self->client_));
  Task<> outward = io::relay(self->client_, self->proxy_);
  co_await std::move(outward);
}

Task<> Exchange::respond(std::shared_ptr<Exchange> self, std::string method) {
  std::string own_response = co_await self->pass_response(method);
  Task<> concluding = conclude(self, std::move(own_response));
  co_await std::move(concluding);
}

Task<> Exchange::conclude(std::shared_ptr<Exchange> self, std::string own_response) {
  self->answered_ = true;
  self->answer_.notify();
  self->proxy_->close();
  Task<bool> writing = self->client_->write(std::move(own_response));
  co_await std::move(writing);
  co_await self->client_->close_gracefully(io::after(kLingerTime));
}

Task<std::string> Exchange::pass_response(const std::string& method) {
  const auto parse = [&method](std::string_view bytes) {
    return http::parse_response(bytes, method);
  };
  std::string head;
  http::Response response;
  while (response.status < 200) {
    Task<bool> writing = client_->write(head);  // An interim response, such as 100 Continue.
    co_await std::move(writing);
    auto received = co_await proxy_->read(parse, kHandshakeTime);
    if (received.flow != Flow::kOk)
      co_return fail(ProxyFailure::down(order_.proxy, "gave no valid answer"));
    head = proxy_->take(received.size);
    response = std::move(received.value);
  }
  const bool error = response.status >= 400;
  if (response.status == 407 || (error && response.find("X-Squid-Error"))) {
    co_return fail(ProxyFailure::of_status(order_, response.status));
  }

  close_after_this(response);
  std::string text = response_text(head, response);
  http::BodyScanner body(response.framing);
  if (const auto credentials = order_.proxy.credentials(); credentials && error) {
    for (Flow flow = Flow::kOk; flow == Flow::kOk;) {
      text += proxy_->take(body.scan(proxy_->buffered()));
      if (body.progress() != wire::Progress::kIncomplete || text.size() >= kMaxErrorPage) break;
      flow = co_await proxy_->read_more();
    }
    if (quotes_credentials(text, *credentials)) {
      co_return fail(ProxyFailure::of_status(order_, response.status));
    }
  }
  observer_->answered(response.status);
  answered_ = true;
  answer_.notify();
  Task<Flow> passing = proxy_->forward(*client_, std::move(text), body);
  co_await std::move(passing);
  co_return "";
}

std::string Exchange::fail(const ProxyFailure& failure) {
  observer_->failed(failure.reason, failure.detail);
  return http::closing_response(
      failure.reason == policy::Reason::kTimedOut ? 504 : 502,
      "cordon: " + policy::describe(order_.wanted, failure.reason) + "\n");
}

}  // namespace cordon::upstream
