#pragma once

#include <string>
#include <string_view>

namespace cordon::policy {

/// What stands for `value` inside. It has the value's length, and its prefix if that is one which
/// an issuer gives to all its keys. The rest depends on `seed` and `name` alone.
std::string placeholder_for(std::string_view value, std::string_view name, std::string_view seed);

/// Why `value` can't go into a header field, or "".
std::string_view fault_in_secret(std::string_view value);

}  // namespace cordon::policy
