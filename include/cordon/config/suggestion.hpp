#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::config {

/// The one of `known` that `word` most resembles, if it is close enough to have been meant.
std::optional<std::string_view> nearest(std::string_view word,
                                        const std::vector<std::string_view>& known);

/// What to tell someone who wrote `key` in an object that takes only `known`.
std::string advice_on_key(std::string_view key, const std::vector<std::string_view>& known);

/// "a, b or c".
std::string one_of(const std::vector<std::string_view>& words);

}  // namespace cordon::config
