#include "cordon/policy/value_mask.hpp"

#include <algorithm>

namespace cordon::policy {

std::string_view without_padding(std::string_view text) {
  // The last four are the no-break and zero-width spaces, the word joiner and the BOM.
  static constexpr std::string_view kPadding[] = {
      " ", "\t", "\r", "\n", "\xc2\xa0", "\xe2\x80\x8b", "\xe2\x81\xa0", "\xef\xbb\xbf"};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view padding : kPadding) {
      if (text.starts_with(padding)) text.remove_prefix(padding.size());
      if (text.ends_with(padding)) text.remove_suffix(padding.size());
    }
  }
  return text;
}

void ValueMask::add(std::string_view value, std::string stand_in) {
  if (value.size() < kShortestDistinct) return;
  const auto place = std::ranges::find_if(
      replacements_, [&](const auto& other) { return other.first.size() < value.size(); });
  replacements_.emplace(place, value, std::move(stand_in));
}

std::string ValueMask::applied(std::string text) const {
  for (const auto& [value, stand_in] : replacements_) {
    for (auto at = text.find(value); at != std::string::npos;
         at = text.find(value, at + stand_in.size())) {
      text.replace(at, value.size(), stand_in);
    }
  }
  return text;
}

std::vector<std::string> ValueMask::applied(std::vector<std::string> words) const {
  for (std::string& word : words) word = applied(std::move(word));
  return words;
}

}  // namespace cordon::policy
