#pragma once

#include <bitset>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::inspector {

/// Puts placeholders back where a response holds secrets. It works in place and keeps every
/// length, so no framing around the bytes changes.
class Scrubber {
 public:
  /// `value` as it is, in base64 at any offset, and escaped as in a URL or in JSON.
  void add_secret(std::string_view value, std::string_view placeholder);
  /// One spelling. `replacement` is cut or padded to its length.
  void add(std::string text, std::string replacement);
  bool empty() const { return patterns_.empty(); }

  /// Returns how many of `bytes` may be passed on. The rest could begin a secret, and must open the
  /// next call's bytes. With `last`, nothing is held back.
  std::size_t scrub(std::span<char> bytes, bool last) const;

 private:
  static constexpr std::size_t kGram = 4;
  static constexpr std::size_t kMaxStride = 64;
  static constexpr int kHashBits = 15;

  struct Pattern {
    std::string text;
    std::string replacement;
  };

  static std::size_t hash_at(const char* gram);
  /// Replaces what starts in [from, to). Returns where to go on, which is less than `to` only
  /// where a pattern may have been cut off.
  std::size_t replace_within(std::span<char> bytes, std::size_t from, std::size_t to,
                             bool last) const;

  std::vector<Pattern> patterns_;  ///< The longest first.
  std::bitset<256> first_bytes_;
  std::bitset<std::size_t{1} << kHashBits> grams_;  ///< Those near the start of each pattern.
};

}  // namespace cordon::inspector
