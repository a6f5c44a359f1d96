#pragma once

#include <functional>
#include <string>

#include "cordon/policy/judge.hpp"
#include "cordon/wire/control.hpp"
#include "vault.hpp"

namespace cordon::inspector {

/// What every request is held to, and the way to tell the supervisor about it.
struct Rulebook {
  /// `detail` holds no path, query or value.
  void report(const policy::Destination& destination, policy::Reason reason,
              std::string detail = {}) const {
    tell(wire::control::Refused{policy::host_text(destination.host), destination.port,
                                static_cast<std::uint8_t>(reason), std::move(detail)});
  }

  policy::Judge judge{policy::NetworkPolicy{}};
  Vault vault;
  std::function<void(const wire::control::Message&)> tell;
};

}  // namespace cordon::inspector
