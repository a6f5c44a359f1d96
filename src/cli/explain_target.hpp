#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cordon/policy/request.hpp"

namespace cordon::cli {

/// What `cordon explain` is asked about.
struct Target {
  /// Valid while this target is.
  std::optional<policy::Request> request() const;

  policy::Destination destination;
  bool is_tls = false;
  std::string method;  ///< Empty unless it is a URL.
  std::string path;    ///< With the query.
  std::string ref;     ///< What is pushed, if anything.
};

/// Each is HOST:PORT, a HOST (port 443), an http or https URL with an optional method before it, or
/// git+https://HOST/REPO[#BRANCH]. Throws policy::Invalid.
std::vector<Target> parse_targets(const std::vector<std::string>& operands);

}  // namespace cordon::cli
