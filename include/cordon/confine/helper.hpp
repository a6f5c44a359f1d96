#pragma once

#include <optional>
#include <string_view>

#include "cordon/confine/seccomp.hpp"
#include "cordon/sys/fd.hpp"
#include "cordon/sys/process.hpp"

namespace cordon::confine {

/// A child that parses hostile bytes on sockets which it is sent. It is cordon executed anew with
/// `name` as its only argument, so it holds none of the caller's variables, arguments or secrets.
struct HelperProcess {
  /// Forks. Throws SetupError.
  explicit HelperProcess(std::string_view name);

  sys::Fd channel;
  std::optional<sys::Child> process;
};

/// What such a child does first. By default it gets the gateway's filter, since it too holds
/// sockets of the host's. Returns its end of the channel. Throws SetupError.
sys::Fd confine_helper(std::string_view name, ShippedFilter filter = ShippedFilter::kGateway);

}  // namespace cordon::confine
