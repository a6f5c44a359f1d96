#pragma once

#include <optional>
#include <string>

namespace cordon::watch {

/// Prints each sandbox's activity so far, and then its events. Returns when `only` has ended.
/// Throws SetupError.
void print_feed(const std::optional<std::string>& only, bool as_json);

}  // namespace cordon::watch
