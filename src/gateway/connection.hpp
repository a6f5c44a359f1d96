#pragma once

#include "cordon/wire/opening.hpp"
#include "origin.hpp"
#include "request_filter.hpp"

namespace cordon::gateway {

/// One client, from its first byte to its last. Its task carries the bytes that go out; those that
/// come back are the Origin's.
class Connection {
 public:
  Connection(Context& context, sys::Fd client);

  io::Task<> serve_transparent(policy::Destination dialled);
  io::Task<> serve_http_proxy();
  io::Task<> serve_socks_proxy();

 private:
  using Outcome = io::Task<std::optional<Refusal>>;
  enum class Targets { kOrigin, kProxy };

  /// A request that may pass, and where its body ends.
  struct CheckedRequest {
    std::optional<Refusal> refusal;
    std::string head;
    wire::http::Framing body;
    bool may_switch = false;
  };

  // Reaching the origin.
  Outcome open(policy::Destination destination);
  /// Under --ask, an answer may lift the refusal of the filter's destination.
  Outcome appeal(Refusal refusal);
  Outcome dial(wire::control::Protocol protocol);
  std::optional<Refusal> route_proxy_request(wire::http::Request& request);
  Outcome open_named(std::string host, std::optional<policy::Destination> destination);

  // Relaying.
  io::Task<> relay();
  io::Task<wire::Opening> peek_opening(io::Clock::duration patience);
  io::Task<wire::Opening> read_opening();
  io::Task<> relay_tls();
  io::Task<> relay_requests(Targets targets);
  io::Task<CheckedRequest> check_request(io::Received<wire::http::Request> received,
                                         Targets targets);
  io::Task<> relay_rest();

  // Ending.
  Refusal unreadable(io::Flow flow) const;
  io::Task<> conclude(io::Flow flow);
  io::Task<> refuse(const Refusal& refusal, std::string answer);
  io::Task<> refuse_request(Refusal refusal);
  void refuse_by_reset(const Refusal& refusal);

  Context& context_;
  std::shared_ptr<io::Stream> client_;
  std::optional<RequestFilter> filter_;
  std::shared_ptr<Origin> origin_;
  std::size_t sent_early_ = 0;  ///< Buffered bytes that went ahead while the protocol was unknown.
};

}  // namespace cordon::gateway
