#pragma once

#include "cordon/policy/host.hpp"

namespace cordon::inspector {

inline bool is_loopback(const policy::Host& host) {
  return std::visit([](const auto& either) { return either.is_loopback(); }, host);
}

/// Whether a server name or a Host field means what was dialled. "localhost" is one machine under
/// many names.
inline bool agrees(const policy::Host& claimed, const policy::Host& dialled) {
  return claimed == dialled || (is_loopback(claimed) && is_loopback(dialled));
}

}  // namespace cordon::inspector
