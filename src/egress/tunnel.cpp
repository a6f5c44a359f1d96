#include "cordon/egress/tunnel.hpp"

#include <algorithm>

#include "cordon/wire/bytes.hpp"
#include "cordon/wire/http.hpp"

namespace cordon::egress {
namespace {

using Outcome = std::optional<ProxyFailure>;
using Kind = ProxyFailure::Kind;
using policy::Reason;

// RFC 1928 and RFC 1929.
namespace socks {
constexpr char kVersion = 5;
constexpr char kPasswordVersion = 1;
constexpr char kNoAuthentication = 0;
constexpr char kPassword = 2;
constexpr char kConnect = 1;
constexpr char kIpv4 = 1;
constexpr char kName = 3;
constexpr char kIpv6 = 4;
constexpr char kSucceeded = 0;
constexpr char kNotAllowed = 2;
constexpr std::size_t kMaxText = 255;
}  // namespace socks

ProxyFailure refusal(const ProxyOrder& order, const std::string& verb) {
  std::string detail = "proxy " + order.proxy.text() + " " + verb + " " + order.target.text();
  if (order.target != order.wanted) {
    detail += "; if it takes only names, add --upstream-resolves " + order.wanted.text();
  }
  return {Kind::kRefused, Reason::kUpstreamFailed, detail};
}

ProxyFailure bad_credentials(const Proxy& proxy) {
  return {Kind::kRefused, Reason::kUpstreamFailed,
          "proxy " + proxy.text() +
              (proxy.user_info.empty() ? " wants credentials; put USER:PASSWORD@ in its URL"
                                       : " rejected the credentials")};
}

ProxyFailure no_answer(const Socket& socket, const Proxy& proxy) {
  if (!socket.timed_out()) return ProxyFailure::down(proxy, "gave no valid answer");
  ProxyFailure failure = ProxyFailure::down(proxy, "didn't answer");
  failure.reason = Reason::kTimedOut;
  return failure;
}

Task<Outcome> http_connect(Socket& socket, const ProxyOrder& order) {
  wire::http::Request request;
  request.method = "CONNECT";
  request.target = order.target.text();
  request.set("Host", request.target);
  if (const auto credentials = order.proxy.credentials()) {
    request.set("Proxy-Authorization", "Basic " + credentials->basic_token());
  }
  const std::string text = request.text();
  co_await socket.write(text);  // If this fails, so does the read.
  while (true) {
    const auto head = co_await socket.read_head(wire::http::kMaxHead);
    const auto response = wire::http::parse_response(head.value_or(""), request.method);
    if (!response.done()) co_return no_answer(socket, order.proxy);
    // No origin has spoken yet, so a 401 is the proxy's: tinyproxy's, for a wrong password.
    if (response.value.status == 401) co_return bad_credentials(order.proxy);
    if (response.value.status >= 300)
      co_return ProxyFailure::of_status(order, response.value.status);
    if (response.value.status >= 200) co_return std::nullopt;
  }
}

std::string counted(std::string_view text) {
  text = text.substr(0, socks::kMaxText);
  return static_cast<char>(text.size()) + std::string(text);
}

Task<std::optional<std::string>> exchange(Socket& socket, const std::string& request,
                                          std::size_t reply_size) {
  co_await socket.write(request);
  co_return co_await socket.read_exactly(reply_size);
}

Task<Outcome> socks_log_in(Socket& socket, const Proxy& proxy) {
  const auto credentials = proxy.credentials();
  std::string methods(1, socks::kNoAuthentication);
  if (credentials) methods += socks::kPassword;
  const std::string greeting = socks::kVersion + counted(methods);
  const auto choice = co_await exchange(socket, greeting, 2);
  if (!choice || choice->front() != socks::kVersion) co_return no_answer(socket, proxy);
  if (choice->back() == socks::kNoAuthentication) co_return std::nullopt;
  if (choice->back() != socks::kPassword || !credentials) co_return bad_credentials(proxy);

  const std::string login =
      socks::kPasswordVersion + counted(credentials->user) + counted(credentials->password);
  const auto verdict = co_await exchange(socket, login, 2);
  if (!verdict) co_return no_answer(socket, proxy);
  if (verdict->back() != socks::kSucceeded) co_return bad_credentials(proxy);
  co_return std::nullopt;
}

std::string socks_request(const policy::Destination& target) {
  std::string request{socks::kVersion, socks::kConnect, '\0'};
  if (const auto* address = std::get_if<policy::Address>(&target.host)) {
    request += address->is_v4() ? socks::kIpv4 : socks::kIpv6;
    request.append(address->bytes().begin(), address->bytes().end());
  } else {
    request += socks::kName + counted(policy::host_text(target.host));
  }
  wire::append(request, target.port);
  return request;
}

/// The bytes of a reply that follow its first five: the rest of an address, and a port.
std::size_t socks_reply_rest(const std::string& start) {
  if (start[3] == socks::kName) return static_cast<std::uint8_t>(start[4]) + std::size_t{2};
  return start[3] == socks::kIpv6 ? 15 + 2 : 3 + 2;
}

Task<Outcome> socks_connect(Socket& socket, const ProxyOrder& order) {
  Outcome failure = co_await socks_log_in(socket, order.proxy);
  if (failure) co_return failure;
  const std::string request = socks_request(order.target);
  const auto start = co_await exchange(socket, request, 5);
  if (!start || start->front() != socks::kVersion) co_return no_answer(socket, order.proxy);
  const char code = (*start)[1];
  if (code == socks::kNotAllowed) co_return refusal(order, "refused");
  if (code != socks::kSucceeded) {
    co_return ProxyFailure{
        Kind::kOriginDown, Reason::kUnreachable,
        "proxy " + order.proxy.text() + " answered with SOCKS error " + std::to_string(code)};
  }
  const auto rest = co_await socket.read_exactly(socks_reply_rest(*start));
  if (!rest) co_return no_answer(socket, order.proxy);
  co_return std::nullopt;
}

}  // namespace

ProxyFailure ProxyFailure::of_status(const ProxyOrder& order, int status) {
  if (status == 407) return bad_credentials(order.proxy);
  const std::string answered = "answered " + std::to_string(status);
  if (status < 500) return refusal(order, answered + " for");
  return {Kind::kOriginDown, status == 504 ? Reason::kTimedOut : Reason::kUnreachable,
          "proxy " + order.proxy.text() + " " + answered};
}

ProxyFailure ProxyFailure::down(const Proxy& proxy, const std::string& what) {
  return {Kind::kProxyDown, Reason::kUpstreamFailed, "proxy " + proxy.text() + " " + what};
}

Task<Outcome> open_tunnel(Socket& socket, const ProxyOrder& order) {
  return order.proxy.speaks_http() ? http_connect(socket, order) : socks_connect(socket, order);
}

}  // namespace cordon::egress
