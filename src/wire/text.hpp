#pragma once

#include <algorithm>
#include <cctype>
#include <string_view>

namespace cordon::wire {

inline bool equals_ignoring_case(std::string_view a, std::string_view b) {
  const auto lower = [](unsigned char byte) { return std::tolower(byte); };
  return std::ranges::equal(a, b, {}, lower, lower);
}

inline bool starts_ignoring_case(std::string_view text, std::string_view start) {
  return equals_ignoring_case(text.substr(0, start.size()), start);
}

/// `text` from its first byte that is not one of `bytes`.
inline std::string_view after_any(std::string_view text, std::string_view bytes) {
  return text.substr(std::min(text.find_first_not_of(bytes), text.size()));
}

inline bool is_control(char byte) {
  return static_cast<unsigned char>(byte) < ' ' || byte == '\x7f';
}

}  // namespace cordon::wire
