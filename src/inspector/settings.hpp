#pragma once

#include <string>
#include <string_view>

#include "cordon/policy/network.hpp"

/// What the supervisor and the inspector say on their first channel. A packet is one Kind byte.
/// Whatever could be long comes beside it, as a file in memory.
namespace cordon::inspector::settings {

enum class Kind : char {
  // To the inspector, each with a descriptor.
  kControl = 'c',  ///< The channel for wire::control.
  kPolicy = 'p',
  kSecret = 's',
  kRoots = 'r',
  // To the supervisor, once, followed by text.
  kCertificate = 'C',
  kFailure = 'F',
};

struct Secret {
  std::string name;
  std::string placeholder;
  std::string value;
};

/// Of a policy, only what decisions depend on.
std::string pack(const policy::NetworkPolicy& network);
std::string pack(const Secret& secret);
policy::NetworkPolicy unpack_policy(std::string_view bytes);
Secret unpack_secret(std::string_view bytes);

}  // namespace cordon::inspector::settings
