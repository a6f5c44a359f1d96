#include "cordon/egress/forwarder.hpp"

#include <sys/socket.h>

#include <algorithm>

#include "cordon/policy/text.hpp"

namespace cordon::egress {
namespace {

namespace http = wire::http;

constexpr std::size_t kMaxExchanges = 8192;
constexpr std::size_t kMaxErrorPage = std::size_t{1} << 20;
constexpr std::chrono::seconds kHandshakeTime{30};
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

/// The next part of a body. Empty at its end, or where it breaks off.
Task<std::string> read_part(Socket& from, http::BodyScanner& body) {
  if (body.progress() != wire::Progress::kIncomplete) co_return "";
  const auto bytes = co_await from.read_some();
  co_return bytes ? bytes->substr(0, body.scan(*bytes)) : "";
}

/// Whether the whole body arrived.
Task<bool> copy_body(Socket& from, Socket& to, http::BodyScanner& body) {
  while (true) {
    const std::string part = co_await read_part(from, body);
    if (part.empty()) co_return body.progress() == wire::Progress::kDone;
    const bool written = co_await to.write(part);
    if (!written) co_return false;
  }
}

/// Some proxies quote the request in their error pages.
bool quotes_credentials(const std::string& page, const Credentials& credentials) {
  const std::string token = credentials.basic_token();
  return page.find(token.substr(0, token.find('='))) != std::string::npos ||
         policy::lower_case(page).find("proxy-authorization") != std::string::npos;
}

/// Closing a socket with bytes unread, such as a pipelined request, would reset it.
Task<> conclude(std::shared_ptr<Socket> client, std::string last_words) {
  co_await client->write(last_words);
  client->end_writing();
  client->limit_to(kLingerTime);
  while (true) {
    const auto unwanted = co_await client->read_some();
    if (!unwanted || unwanted->empty()) co_return;
  }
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

Forwarder::Forwarder(asio::io_context& io, Observer& observer, Tasks& deliveries)
    : io_(io), observer_(observer), notes_(observer), deliveries_(deliveries), tasks_(io) {}

sys::Fd Forwarder::forward(sys::Fd proxy, const ProxyOrder& order, const Attempt& attempt) {
  if (std::max(tasks_.size(), deliveries_.size()) >= kMaxExchanges) {
    errno = EMFILE;
    return {};
  }
  sys::ChannelPair pair = make_stream_pair();
  if (!pair.near) return {};
  deliveries_.spawn(
      send_request({std::make_shared<Socket>(io_, std::move(pair.near)),
                    std::make_shared<Socket>(io_, std::move(proxy)), order, attempt}));
  return std::move(pair.far);
}

Task<> Forwarder::send_request(Exchange exchange) {
  exchange.client->limit_to(kHandshakeTime);
  const auto head = co_await exchange.client->read_head(http::kMaxHead);
  if (!head) co_return;
  exchange.client->lift_limit();

  const auto parsed = http::parse_request(*head);
  const auto request =
      parsed.done() ? request_for_proxy(parsed.value, exchange.order) : std::nullopt;
  if (!request) {
    tasks_.spawn(
        conclude(exchange.client,
                 http::closing_response(400, "cordon: this request can't go through a proxy\n")));
  } else if (parsed.value.lists("Upgrade", "websocket")) {
    co_await send_by_tunnel(exchange, *head);
  } else {
    tasks_.spawn(respond(exchange, request->method));
    const std::string text = request->text();
    co_await exchange.proxy->write(text);
    http::BodyScanner body(request->framing);
    const bool whole = co_await copy_body(*exchange.client, *exchange.proxy, body);
    if (!whole) exchange.proxy->end_writing();
  }
}

/// Proxies drop an Upgrade from the requests that they forward, so browsers too ask for a tunnel.
Task<> Forwarder::send_by_tunnel(Exchange& exchange, const std::string& head) {
  exchange.proxy->limit_to(kHandshakeTime);
  const auto failure = co_await open_tunnel(*exchange.proxy, exchange.order);
  if (failure) {
    tasks_.spawn(conclude(exchange.client, report(exchange, *failure)));
    co_return;
  }
  exchange.proxy->lift_limit();
  co_await exchange.proxy->write(head);
  tasks_.spawn(relay(exchange.proxy, exchange.client));
  auto outward = relay(exchange.client, exchange.proxy);
  co_await std::move(outward);
}

Task<> Forwarder::respond(Exchange exchange, std::string method) {
  std::string own_response = co_await pass_response(exchange, method);
  ::shutdown(exchange.proxy->fd(), SHUT_RDWR);
  auto concluding = conclude(exchange.client, std::move(own_response));
  co_await std::move(concluding);
}

Task<std::string> Forwarder::pass_response(Exchange& exchange, const std::string& method) {
  const ProxyOrder& order = exchange.order;
  std::string head;
  http::Response response;
  while (response.status < 200) {
    co_await exchange.client->write(head);  // An interim response, such as 100 Continue.
    const auto next = co_await exchange.proxy->read_head(http::kMaxHead);
    head = next.value_or("");
    auto parsed = http::parse_response(head, method);
    if (!parsed.done())
      co_return report(exchange, ProxyFailure::down(order.proxy, "gave no valid answer"));
    response = std::move(parsed.value);
  }
  const bool error = response.status >= 400;
  if (response.status == 407 || (error && response.find("X-Squid-Error"))) {
    co_return report(exchange, ProxyFailure::of_status(order, response.status));
  }
  if (error && order.target != order.wanted) {
    notes_.say("plain HTTP to " + order.wanted.text() +
               " got an error through the proxy, which was asked for its address and may have put "
               "that in the Host"
               " header; if the name matters, add --upstream-resolves " +
               order.wanted.text());
  }

  close_after_this(response);
  std::string text = response_text(head, response);
  http::BodyScanner body(response.framing);
  if (const auto credentials = order.proxy.credentials(); credentials && error) {
    while (text.size() < kMaxErrorPage) {
      const std::string part = co_await read_part(*exchange.proxy, body);
      if (part.empty()) break;
      text += part;
    }
    if (quotes_credentials(text, *credentials)) {
      co_return report(exchange, ProxyFailure::of_status(order, response.status));
    }
  }
  co_await exchange.client->write(text);
  co_await copy_body(*exchange.proxy, *exchange.client, body);
  co_return "";
}

std::string Forwarder::report(Exchange& exchange, const ProxyFailure& failure) {
  exchange.attempt.reason = failure.reason;
  exchange.attempt.detail = failure.detail;
  observer_.attempted(exchange.attempt);
  return http::closing_response(
      failure.reason == policy::Reason::kTimedOut ? 504 : 502,
      "cordon: " + policy::describe(exchange.order.wanted, failure.reason) + "\n");
}

}  // namespace cordon::egress
