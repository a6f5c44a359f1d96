#pragma once

#include <string>
#include <string_view>

#include "cordon/policy/defaults.hpp"

namespace cordon::policy {

/// Whether `pattern` matches every name that `asked` does. Either may end in *.
bool covers_name(std::string_view pattern, std::string_view asked);

/// Whether every command gets the caller's variables that `asked` matches.
bool always_passes(const Defaults& defaults, std::string_view asked);

bool is_proxy_variable(const Defaults& defaults, const std::string& name);

}  // namespace cordon::policy
