#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scrubber.hpp"

namespace cordon::inspector {

/// One secret's value, and what stands for it inside.
struct Binding {
  /// `field` with the value in place of the placeholder, inside Basic too. Nothing if it has none.
  std::optional<std::string> swapped(std::string_view field) const;
  /// Whether `field` is the placeholder, with at most a scheme or a user name beside it.
  bool is_all_of(std::string_view field) const;

  std::string placeholder;
  std::string value;
  /// An origin may still echo what it was sent before the value rotated.
  std::vector<std::string> earlier;
};

class Vault {
 public:
  void set(const std::string& name, std::string placeholder, std::string value);
  const Binding* find(const std::string& name) const;
  /// Changes with each set().
  std::uint64_t version() const { return version_; }
  /// For the present and the earlier values of these secrets.
  Scrubber scrubber_for(const std::vector<std::string>& names) const;

 private:
  std::map<std::string, Binding> bindings_;
  std::uint64_t version_ = 1;
};

/// What follows "Basic ", if the field starts so.
std::optional<std::string_view> basic_token(std::string_view field);

}  // namespace cordon::inspector
