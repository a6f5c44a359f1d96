#include "scrubber.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "base64.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::inspector {
namespace {

/// A shorter run of base64 digits would turn up in other data by chance.
constexpr std::size_t kShortestBase64 = 8;

/// The digits that depend on nothing but `text`, where `offset` bytes of a group come before it.
std::string base64_within(std::string_view text, std::size_t offset) {
  const std::string digits = to_base64(std::string(offset, '\0').append(text));
  return digits.substr(0, (offset + text.size()) * 8 / 6).erase(0, (offset * 8 + 5) / 6);
}

std::string url_safe(std::string digits) {
  std::ranges::replace(digits, '+', '-');
  std::ranges::replace(digits, '/', '_');
  return digits;
}

/// With `lead` and two digits of `hex` for each byte that is no letter or digit, and not `kept`.
std::string hex_escaped(std::string_view text, std::string_view lead, std::string_view hex,
                        std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (policy::is_letter(c) || policy::is_digit(c) || policy::has(kept, c)) {
      encoded += c;
    } else {
      encoded.append(lead).append({hex[byte >> 4], hex[byte & 15]});
    }
  }
  return encoded;
}

std::string html_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
    const std::size_t at = std::string_view("&<>\"").find(c);
    escaped += at == std::string_view::npos ? std::string_view(&c, 1) : kEntities[at];
  }
  return escaped;
}

/// Node and Python read a field as Latin-1, and write their answer as UTF-8.
std::string read_as_latin1(std::string_view text) {
  std::string utf8;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (!policy::is_ascii(c)) utf8 += static_cast<char>(0xc0 | byte >> 6);
    utf8 += policy::is_ascii(c) ? c : static_cast<char>(byte & 0xbf);
  }
  return utf8;
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) {
    if (policy::has(special, c)) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace

void Scrubber::add_secret(std::string_view value, std::string_view placeholder) {
  if (value.empty()) return;
  // A value that has rotated may have another length.
  std::string stand_in(placeholder);
  stand_in.resize(value.size(), 'x');
  add(std::string(value), stand_in);
  for (const std::string_view hex : {"0123456789ABCDEF", "0123456789abcdef"}) {
    add(hex_escaped(value, "%", hex, "-._~"), stand_in);
    add(hex_escaped(value, "%", hex, "-._~/"), stand_in);
    // The JSON of Go escapes &, < and >, and that of .NET also +, ' and `.
    add(hex_escaped(value, "\\u00", hex, " !#$%()*,-./:;=?@[]^_{|}~+'`"), stand_in);
    add(hex_escaped(value, "\\u00", hex, " !#$%()*,-./:;=?@[]^_{|}~"), stand_in);
  }
  add(html_escaped(value), stand_in);
  add(read_as_latin1(value), stand_in);
  for (const std::string_view special : {"\"\\", "\"\\/"}) {
    add(with_backslashes(value, special), stand_in);
  }
  for (std::size_t offset = 0; offset < 3; ++offset) {
    const std::string digits = base64_within(value, offset);
    if (digits.size() < kShortestBase64) continue;
    add(digits, base64_within(stand_in, offset));
    add(url_safe(digits), url_safe(base64_within(stand_in, offset)));
  }
}

void Scrubber::add(std::string text, std::string replacement) {
  if (text.empty() || std::ranges::count(patterns_, text, &Pattern::text) > 0) return;
  replacement.resize(text.size(), 'x');
  first_bytes_.set(static_cast<unsigned char>(text.front()));
  for (std::size_t at = 0; at < kMaxStride && at + kGram <= text.size(); ++at) {
    grams_.set(hash_at(&text[at]));
  }
  const auto place = std::ranges::find_if(
      patterns_, [&](const Pattern& other) { return other.text.size() < text.size(); });
  patterns_.insert(place, {std::move(text), std::move(replacement)});
}

std::size_t Scrubber::hash_at(const char* gram) {
  std::uint32_t word = 0;
  std::memcpy(&word, gram, kGram);
  return (word * 0x9e3779b1U) >> (32 - kHashBits);
}

std::size_t Scrubber::replace_within(std::span<char> bytes, std::size_t from, std::size_t to,
                                     bool last) const {
  for (; from < to; ++from) {
    if (!first_bytes_[static_cast<unsigned char>(bytes[from])]) continue;
    const std::string_view rest(&bytes[from], bytes.size() - from);
    for (const auto& [text, replacement] : patterns_) {
      if (rest.starts_with(text)) {
        std::ranges::copy(replacement, &bytes[from]);
        from += text.size() - 1;
        break;
      }
      if (!last && text.starts_with(rest)) return from;
    }
  }
  return from;
}

// Any whole pattern covers one of the four-byte samples that are taken a stride apart, so most
// bytes are never looked at. Only near the end, where one may be cut off, is each place tried.
std::size_t Scrubber::scrub(std::span<char> bytes, bool last) const {
  if (patterns_.empty()) return bytes.size();
  const std::size_t shortest = patterns_.back().text.size();
  const std::size_t longest = patterns_.front().text.size();
  std::size_t next = 0;
  if (shortest >= kGram) {
    const std::size_t stride = std::min(shortest - kGram + 1, kMaxStride);
    std::size_t end = stride;
    for (; end + longest <= bytes.size(); end += stride) {
      if (!grams_[hash_at(bytes.data() + end - 1)]) continue;
      next = replace_within(bytes, std::max(next, end - stride), end, last);
    }
    next = std::max(next, end - stride);
  }
  return replace_within(bytes, next, bytes.size(), last);
}

}  // namespace cordon::inspector
