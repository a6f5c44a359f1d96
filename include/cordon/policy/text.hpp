#pragma once

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

// What the parsers of names, rules and settings share. <cctype> follows the locale, which a rule
// must not.
namespace cordon::policy {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
inline bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7f; }
inline bool has(std::string_view text, char c) { return text.find(c) != std::string_view::npos; }

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (is_letter(c)) c |= 0x20;
  }
  return lower;
}

inline std::string upper_case(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) {
    if (is_letter(c)) c &= ~0x20;
  }
  return upper;
}

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

/// Digits and nothing else.
template <typename Unsigned>
std::optional<Unsigned> whole_number(std::string_view text, int base = 10) {
  Unsigned value = 0;
  const auto result = std::from_chars(text.begin(), text.end(), value, base);
  if (result.ec != std::errc{} || result.ptr != text.end()) return std::nullopt;
  return value;
}

/// A user's value for a message: in quotes, bounded, and without the NUL that would end what().
inline std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 120;
  std::string shown = "\"";
  for (const char c : text.substr(0, kLongest)) shown += c == '\0' ? "\\x00" : std::string(1, c);
  return shown + (text.size() > kLongest ? "...\"" : "\"");
}

/// A short spelling that reads back as the same number. to_chars would have every launch load libm.
inline std::string decimal_text(double value) {
  char digits[32];
  for (const int precision : {15, 16, 17}) {
    std::snprintf(digits, sizeof digits, "%.*g", precision, value);
    if (std::strtod(digits, nullptr) == value) break;
  }
  return digits;
}

}  // namespace cordon::policy
