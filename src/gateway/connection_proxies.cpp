// The HTTP and SOCKS proxies of --proxy-env. Past its handshake, a tunnel is a connection like any
// other.

#include "connection.hpp"
#include "cordon/wire/socks.hpp"

namespace cordon::gateway {
namespace {

using io::Flow;
namespace http = wire::http;
namespace socks = wire::socks;
using policy::Destination;
using policy::Reason;

constexpr std::uint16_t kHttpPort = 80;

Refusal invalid_host(std::string_view host) {
  return {.host = std::string(host), .reason = Reason::kInvalidHost};
}

/// An authority that doesn't parse may hold a password or a path, and those are never reported.
std::string_view host_part(std::string_view authority) {
  authority = authority.substr(0, authority.find_first_of("/?#"));
  return authority.substr(authority.rfind('@') + 1);
}

socks::Reply reply_for(const std::optional<Refusal>& refusal) {
  if (!refusal) return socks::Reply::kSucceeded;
  if (refusal->reason == Reason::kTimedOut) return socks::Reply::kTimedOut;
  if (refusal->reason == Reason::kOverloaded) return socks::Reply::kGeneralFailure;
  const bool failed = policy::verdict_of(refusal->reason) == policy::Verdict::kFailed;
  return failed ? socks::Reply::kHostUnreachable : socks::Reply::kNotAllowed;
}

/// The target of a CONNECT; nothing for another request.
wire::Parsed<std::optional<std::string>> parse_connect(std::string_view bytes) {
  const wire::Parsed<http::Request> request = http::parse_request(bytes);
  if (request.value.method != "CONNECT") return {request.progress};
  return {request.progress, request.value.target, request.size};
}

}  // namespace

Connection::Outcome Connection::open_named(std::string host,
                                           std::optional<Destination> destination) {
  if (!destination || destination->port == 0) co_return invalid_host(host);
  co_return co_await open(*destination);
}

io::Task<> Connection::serve_http_proxy() {
  const io::Received<std::optional<std::string>> first =
      co_await client_->read(parse_connect, context_.limits.message);
  if (first.flow == Flow::kReadFailed || client_->buffered().empty()) co_return;
  if (first.flow != Flow::kOk) co_return co_await refuse_request(unreadable(first.flow));
  if (!first.value) co_return co_await relay_requests(Targets::kProxy);

  client_->take(first.size);
  Outcome opening =
      open_named(std::string(host_part(*first.value)), Destination::parse(*first.value));
  const std::optional<Refusal> refusal = co_await std::move(opening);
  if (refusal) co_return co_await refuse_request(*refusal);
  client_->write_handshake("HTTP/1.1 200 Connection established\r\n\r\n");
  co_await relay();
}

std::optional<Refusal> Connection::route_proxy_request(http::Request& request) {
  const std::optional<http::AbsoluteTarget> target = http::AbsoluteTarget::parse(request.target);
  if (!target || request.method == "CONNECT") {
    filter_.reset();
    Refusal refusal = unreadable(Flow::kInvalid);
    refusal.detail = "the proxy takes http:// URLs, and CONNECT on a new connection";
    return refusal;
  }
  const std::optional<Destination> destination = Destination::parse(target->authority, kHttpPort);
  if (!destination) return invalid_host(target->authority);

  request.target = target->path;
  if (!request.find("Host")) request.set("Host", target->authority);
  request.remove("Proxy-Connection");
  request.remove("Proxy-Authorization");
  filter_.emplace(context_.judge, context_.named(*destination));
  return std::nullopt;
}

io::Task<> Connection::serve_socks_proxy() {
  const io::Deadline deadline = io::after(context_.limits.message);
  const io::Received<socks::Greeting> greeting =
      co_await client_->read(socks::parse_greeting, context_.limits.message, deadline);
  if (greeting.flow != Flow::kOk) co_return;
  client_->take(greeting.size);
  client_->write_handshake(socks::encode_choice(greeting.value));
  if (!greeting.value.offers_no_authentication)
    co_return co_await client_->close_gracefully(deadline);

  const io::Received<socks::Request> received =
      co_await client_->read(socks::parse_request, context_.limits.message, deadline);
  if (received.flow != Flow::kOk) co_return;
  client_->take(received.size);
  const socks::Request& request = received.value;
  if (!request.is_connect) {
    client_->write_handshake(socks::encode_reply(socks::Reply::kCommandNotSupported));
    co_return co_await client_->close_gracefully(deadline);
  }

  std::optional<Destination> destination;
  if (const auto host = policy::parse_host(request.host)) destination = {*host, request.port};
  Outcome opening = open_named(request.host, destination);
  const std::optional<Refusal> refusal = co_await std::move(opening);
  if (refusal) {
    io::Task<> refusing = refuse(*refusal, socks::encode_reply(reply_for(refusal)));
    co_return co_await std::move(refusing);
  }
  client_->write_handshake(socks::encode_reply(socks::Reply::kSucceeded));
  co_await relay();
}

}  // namespace cordon::gateway
