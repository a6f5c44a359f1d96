#include <algorithm>

#include "cordon/policy/judge.hpp"
#include "cordon/policy/text.hpp"
#include "request_path.hpp"

namespace cordon::policy {
namespace {

// A chain of proxies may decode once each. A path that is still changing after this is refused.
constexpr int kMostDecodings = 4;
constexpr auto kNone = std::string_view::npos;

// What Unicode normalisation or a Windows code page turns into a dot, a slash or a backslash.
constexpr std::string_view kLookAlikes[] = {"\u2024", "\u2025", "\u2026", "\u2044",
                                            "\u2215", "\u2216", "\ufe30", "\ufe52",
                                            "\ufe68", "\uff0e", "\uff0f", "\uff3c"};

std::optional<unsigned> hex_at(std::string_view text, std::size_t at, std::size_t digits) {
  if (at + digits > text.size()) return std::nullopt;
  return whole_number<unsigned>(text.substr(at, digits), 16);
}

// Overlong UTF-8 and IIS's %uXXXX are both old spellings of a dot or a slash.
bool has_disguise(std::string_view segment) {
  for (std::size_t i = 0; i + 1 < segment.size(); ++i) {
    const auto first = static_cast<unsigned char>(segment[i]);
    const auto second = static_cast<unsigned char>(segment[i + 1]);
    const bool overlong = first == 0xc0 || first == 0xc1 || first >= 0xf8 ||
                          (first == 0xe0 && second < 0xa0) || (first == 0xf0 && second < 0x90);
    if (overlong || (first == '%' && (second | 0x20) == 'u' && hex_at(segment, i + 2, 4))) {
      return true;
    }
  }
  return std::ranges::any_of(kLookAlikes, [&](auto sign) { return segment.find(sign) != kNone; });
}

// Servlet containers drop ";parameters" first, and Windows drops final spaces and dots.
bool is_dot_segment(std::string_view segment) {
  segment = segment.substr(0, segment.find_first_of(";?#"));
  return has(segment, '.') && segment.find_first_not_of(". +") == kNone;
}

// A segment may decode to several, as npm's /@scope%2fname does. None of them may lead upwards.
bool stays_in_place(std::string segment, bool may_split) {
  for (int round = 0; round <= kMostDecodings; ++round) {
    if ((!may_split && has(segment, '/')) || has(segment, '\\') ||
        std::ranges::any_of(segment, is_control) || has_disguise(segment)) {
      return false;
    }
    for (std::size_t start = 0; start < segment.size();) {
      const std::size_t end = std::min(segment.find('/', start), segment.size());
      // A server that joins an absolute path to a directory may drop the directory.
      if (end == start || is_dot_segment(std::string_view(segment).substr(start, end - start))) {
        return false;
      }
      start = end + 1;
    }
    std::string next = percent_decoded(segment);
    if (next == segment) return true;
    segment = std::move(next);
  }
  return false;
}

bool is_unambiguous(std::string_view target, bool may_split) {
  if (!target.starts_with('/') || has(target, '#') || has(target, ' ') ||
      std::ranges::any_of(target, is_control)) {
    return false;
  }
  const std::string_view path = target.substr(0, target.find('?'));
  for (std::size_t start = 1; start < path.size();) {
    const std::size_t end = std::min(path.find('/', start), path.size());
    if (!stays_in_place(std::string(path.substr(start, end - start)), may_split)) return false;
    start = end + 1;
  }
  return true;
}

}  // namespace

std::string percent_decoded(std::string_view text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto escape = text[i] == '%' ? hex_at(text, i + 1, 2) : std::nullopt;
    bytes += escape ? static_cast<char>(*escape) : text[i];
    if (escape) i += 2;
  }
  return bytes;
}

bool is_under(std::string_view path, std::string_view prefix) {
  if (prefix == kRootAlone && path == "/") return true;
  if (path.size() < prefix.size()) return false;
  for (std::size_t i = 0; i < prefix.size(); ++i) {
    // The last digit of an escape may come in either case: %2f or %2F.
    const bool either_case = i >= 2 && prefix[i - 2] == '%' && is_letter(prefix[i]);
    if (path[i] != prefix[i] && !(either_case && (path[i] ^ prefix[i]) == 0x20)) return false;
  }
  return prefix.ends_with('/') || path.size() == prefix.size() || path[prefix.size()] == '/';
}

bool is_plain_prefix(std::string_view path) {
  for (std::size_t i = 0; i < path.size(); ++i) {
    const char c = path[i];
    const bool fits = c == '%' ? hex_at(path, i + 1, 2).has_value()
                               : is_letter(c) || is_digit(c) || has("/-._~+=:@", c);
    if (!fits) return false;
  }
  return path.find("//") == kNone && stays_under(path, path);
}

bool is_branch_pattern(std::string_view pattern) {
  const auto fits = [](char c) {
    return is_letter(c) || is_digit(c) || !is_ascii(c) || has("/-._+=@*#", c);
  };
  return !pattern.empty() && std::ranges::all_of(pattern, fits) && pattern.find("..") == kNone &&
         !pattern.starts_with('/') && !pattern.ends_with('/');
}

bool stays_under(std::string_view prefix, std::string_view target) {
  return is_unambiguous(target, true) && is_under(target.substr(0, target.find('?')), prefix);
}

bool path_allowed(std::span<const std::string> prefixes, std::string_view target) {
  const std::string_view path = target.substr(0, target.find('?'));
  return is_unambiguous(target, false) &&
         std::ranges::any_of(prefixes, [&](const auto& prefix) { return is_under(path, prefix); });
}

}  // namespace cordon::policy
