#pragma once

#include <map>
#include <string>

#include "cordon/policy/defaults.hpp"
#include "cordon/policy/policy.hpp"

namespace cordon::policy {

using Environment = std::map<std::string, std::string, std::less<>>;

/// From NAME=VALUE entries that end in a null, as in `environ`.
Environment parse_environment(const char* const* entries);

/// The command's environment: what the policy passes of the caller's, then `own` (HOME and its
/// like), then the proxies of --proxy-env, then what the policy sets.
Environment command_environment(const Policy& policy, const Defaults& defaults,
                                const Environment& caller, const Environment& own);

}  // namespace cordon::policy
