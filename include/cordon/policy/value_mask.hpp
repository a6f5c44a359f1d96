#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cordon::policy {

/// A shorter value turns up in other text by chance.
inline constexpr std::size_t kShortestDistinct = 8;

/// `text` without the white space around it, nor the invisible characters that come along when a
/// key is copied from a web page. A server would drop them too, and echo a value that isn't known.
std::string_view without_padding(std::string_view text);

/// Puts other text in place of the values of secrets.
class ValueMask {
 public:
  /// Ignores a value that is shorter than kShortestDistinct.
  void add(std::string_view value, std::string stand_in);

  std::string applied(std::string text) const;
  std::vector<std::string> applied(std::vector<std::string> words) const;

 private:
  /// The longest value comes first, since one may be a part of another.
  std::vector<std::pair<std::string, std::string>> replacements_;
};

}  // namespace cordon::policy
