#pragma once

#include <cstdint>
#include <string>

#include "cordon/policy/reason.hpp"

namespace cordon::gateway {

/// Why the client doesn't get what it asked for.
struct Refusal {
  static Refusal of(const policy::Destination& destination, policy::Reason reason,
                    std::string detail = {}) {
    return {policy::host_text(destination.host), destination.port, reason, std::move(detail)};
  }

  std::string host;  ///< For kInvalidHost, as the client spelt it.
  std::uint16_t port = 0;
  policy::Reason reason = policy::Reason::kNotListed;
  std::string detail;
  bool known_to_supervisor = false;
  std::string explanation;  ///< For the client alone, if the supervisor's line isn't enough.
};

}  // namespace cordon::gateway
