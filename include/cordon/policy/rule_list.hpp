#pragma once

#include <string>
#include <string_view>

#include "cordon/policy/rule.hpp"

namespace cordon::policy {

/// Throws Invalid if the comma between two items of a list of rules seems meant to join methods or
/// branches. It would make a host of one, as of GET in "GET,POST https://example.com/".
void check_comma(std::string_view before, std::string_view after);

/// A note if the rule has a method that looks mistyped, or else "". An API may define its own.
std::string doubt_about_methods(const Rule& rule);

}  // namespace cordon::policy
