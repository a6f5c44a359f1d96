#pragma once

#include <memory>

#include "cordon/egress/egress.hpp"
#include "cordon/egress/notes.hpp"
#include "cordon/egress/tunnel.hpp"
#include "cordon/wire/http.hpp"

namespace cordon::egress {

/// `request` as it goes to the proxy, for the order's target whatever it asked for. Nothing if no
/// origin could take it.
std::optional<wire::http::Request> request_for_proxy(wire::http::Request request,
                                                     const ProxyOrder& order);

/// Stands in for a plain HTTP origin behind an HTTP proxy. The gateway can't be given the proxy's
/// own socket, on which it could ask for any URL, so each connection carries one request, written
/// anew here.
class Forwarder {
 public:
  /// Requests go to the proxy among `deliveries`.
  Forwarder(asio::io_context& io, Observer& observer, Tasks& deliveries);

  /// Returns the gateway's end. On failure: empty, with errno set.
  sys::Fd forward(sys::Fd proxy, const ProxyOrder& order, const Attempt& attempt);

 private:
  struct Exchange {
    std::shared_ptr<Socket> client;
    std::shared_ptr<Socket> proxy;
    ProxyOrder order;
    Attempt attempt;
  };

  Task<> send_request(Exchange exchange);
  Task<> send_by_tunnel(Exchange& exchange, const std::string& head);
  Task<> respond(Exchange exchange, std::string method);
  /// These return the text of a response of cordon's own, or "" if the client has its answer.
  Task<std::string> pass_response(Exchange& exchange, const std::string& method);
  std::string report(Exchange& exchange, const ProxyFailure& failure);

  asio::io_context& io_;
  Observer& observer_;
  Notes notes_;
  Tasks& deliveries_;
  Tasks tasks_;
};

}  // namespace cordon::egress
