#include "cordon/config/suggestion.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace cordon::config {
namespace {

constexpr std::size_t kLongestWord = 64;

/// Levenshtein's distance, ignoring case.
std::size_t distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 0; i < to.size(); ++i) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(to[i]));
      const std::size_t edits = std::min({row[i] + 1, row[i + 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[i + 1], edits);
    }
  }
  return row.back();
}

}  // namespace

std::string_view nearest(std::string_view word, const std::vector<std::string_view>& known) {
  word = word.substr(0, kLongestWord);
  // "allowedHosts" means "allow" and "mem" means "memory", however many edits lie between.
  return std::ranges::min(known, {}, [word](std::string_view candidate) {
    const std::size_t edits = distance(word, candidate);
    const bool shares_stem = word.starts_with(candidate) || candidate.starts_with(word);
    return std::pair(shares_stem ? std::min<std::size_t>(edits, 2) : edits, edits);
  });
}

std::string one_of(const std::vector<std::string_view>& words) {
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i > 0) text += i + 1 == words.size() ? " or " : ", ";
    text += words[i];
  }
  return text;
}

}  // namespace cordon::config
