#include <algorithm>

#include "cordon/policy/judge.hpp"
#include "cordon/policy/text.hpp"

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

std::string decoded(std::string_view text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto escape = text[i] == '%' ? hex_at(text, i + 1, 2) : std::nullopt;
    bytes += escape ? static_cast<char>(*escape) : text[i];
    if (escape) i += 2;
  }
  return bytes;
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

bool stays_in_place(std::string segment) {
  for (int round = 0; round <= kMostDecodings; ++round) {
    if (has(segment, '/') || has(segment, '\\') || std::ranges::any_of(segment, is_control) ||
        is_dot_segment(segment) || has_disguise(segment)) {
      return false;
    }
    std::string next = decoded(segment);
    if (next == segment) return true;
    segment = std::move(next);
  }
  return false;
}

bool is_under(std::string_view path, std::string_view prefix) {
  return path.starts_with(prefix) &&
         (prefix.ends_with('/') || path.size() == prefix.size() || path[prefix.size()] == '/');
}

}  // namespace

bool path_allowed(std::span<const std::string> prefixes, std::string_view target) {
  if (!target.starts_with('/') || has(target, '#') || has(target, ' ') ||
      std::ranges::any_of(target, is_control)) {
    return false;
  }
  const std::string_view path = target.substr(0, target.find('?'));
  for (std::size_t start = 1; start < path.size();) {
    const std::size_t end = std::min(path.find('/', start), path.size());
    if (!stays_in_place(std::string(path.substr(start, end - start)))) return false;
    start = end + 1;
  }
  return std::ranges::any_of(prefixes, [&](const auto& prefix) { return is_under(path, prefix); });
}

}  // namespace cordon::policy
