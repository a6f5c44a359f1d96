#pragma once

#include <string>
#include <string_view>

namespace cordon::policy {

/// As a rule's path, "/" covers the whole host. This covers "/" and nothing below it.
inline constexpr std::string_view kRootAlone = "/?";

/// With each %XX replaced by its byte, once.
std::string percent_decoded(std::string_view text);

/// Whether `path`, as it is written, is `prefix` or lies below it.
bool is_under(std::string_view path, std::string_view prefix);

/// As path_allowed, but a slash may be encoded, as in npm's /@scope%2fname.
bool stays_under(std::string_view prefix, std::string_view target);

/// Whether a rule may hold this path.
bool is_plain_prefix(std::string_view path);

/// Whether a rule may hold this pattern for branches.
bool is_branch_pattern(std::string_view pattern);

}  // namespace cordon::policy
