#pragma once

#include <string_view>

namespace cordon::policy {

/// Throws Invalid if the comma between two items of a list of rules seems meant to join methods or
/// branches. It would make a host of one, as of GET in "GET,POST https://example.com/".
void check_comma(std::string_view before, std::string_view after);

}  // namespace cordon::policy
