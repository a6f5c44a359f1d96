#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace cordon::job {

/// Replaces secrets with "***" in a stream, wherever its pieces happen to be cut. Copies serve
/// other streams, and share the secrets.
class Masker {
 public:
  Masker() = default;
  /// Also masks each line of a secret, and its lower-case form, as which it shows in a host name.
  explicit Masker(std::span<const std::string> secrets);

  /// Masks one more from now on, in every copy.
  void add(std::string_view secret);

  /// What is safe to show so far. Holds back only an ending that may yet become a secret.
  std::string feed(std::string_view bytes);
  /// What was held back.
  std::string finish();
  /// Masks a text that is complete in itself.
  std::string mask(std::string_view text) const;

 private:
  std::string release(std::size_t count);

  std::shared_ptr<std::set<std::string>> patterns_ = std::make_shared<std::set<std::string>>();
  std::string held_;
  std::size_t covered_ = 0;  ///< How much of `held_` belongs to a secret that is already masked.
};

}  // namespace cordon::job
