#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon::config {

/// The one of `known`, which isn't empty, that takes the fewest edits to reach from `word`.
std::string_view nearest(std::string_view word, const std::vector<std::string_view>& known);

/// "a, b or c".
std::string one_of(const std::vector<std::string_view>& words);

}  // namespace cordon::config
