#pragma once

#include <vector>

#include "cordon/policy/address.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::io {

/// The addresses of this machine's interfaces: read on first use, and again whenever one changes.
class OwnAddresses {
 public:
  /// Valid until the next call. On failure: null, with errno set.
  const std::vector<policy::Address>* current();

 private:
  sys::Fd changes_;
  std::vector<policy::Address> addresses_;
  bool stale_ = true;
};

/// The address that the default route sends from. Without such a route, the first of `own` that
/// neighbours could know this machine by, or else loopback.
policy::Address outward_address(const std::vector<policy::Address>& own, bool v4);

}  // namespace cordon::io
