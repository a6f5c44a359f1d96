#pragma once

#include <optional>
#include <string_view>

#include "cordon/policy/judge.hpp"
#include "cordon/wire/http.hpp"
#include "refusal.hpp"

namespace cordon::gateway {

/// Checks the server names, Host fields and paths on a connection to one destination. No I/O.
class RequestFilter {
 public:
  RequestFilter(const policy::Judge& judge, policy::Destination destination);

  const policy::Destination& destination() const { return destination_; }
  /// By the rules as they are now. A live change only adds to them.
  const policy::Decision& decision() const;
  /// Whether path rules apply, so that nothing but plain HTTP may pass.
  bool has_paths() const { return !decision().paths.empty(); }

  std::optional<Refusal> check_destination() const;
  std::optional<Refusal> check_server_name(std::string_view name) const;
  std::optional<Refusal> check_http2() const;
  /// Also removes from a request that may pass whatever would hide the next one from this filter.
  std::optional<Refusal> check_request(wire::http::Request& request) const;

  Refusal refusal(policy::Reason reason, std::string detail = {}) const;

 private:
  std::optional<Refusal> check_authority(std::string_view authority) const;
  std::optional<Refusal> check_claim(const std::optional<policy::Host>& claimed) const;
  std::optional<Refusal> check_target(const wire::http::Request& request) const;

  const policy::Judge& judge_;
  policy::Destination destination_;
  mutable policy::Decision decision_;
  mutable std::optional<std::size_t> rules_seen_;
};

}  // namespace cordon::gateway
