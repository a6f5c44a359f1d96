#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace cordon::policy {

/// An IPv4 or IPv6 address. An IPv4-mapped address is its IPv4 address.
class Address {
 public:
  /// Dotted decimal or IPv6 text, with no brackets and no zone.
  static std::optional<Address> parse(std::string_view text);
  /// From 4 or 16 bytes in network order.
  static Address from_bytes(std::span<const std::uint8_t> bytes);

  bool is_v4() const;
  bool is_loopback() const;
  /// 4 or 16 bytes in network order.
  std::span<const std::uint8_t> bytes() const;
  /// Canonical text, without brackets.
  std::string text() const;

  auto operator<=>(const Address&) const = default;

 private:
  std::array<std::uint8_t, 16> bytes_{};
};

/// A block of addresses. `length` counts the bits of the base's own family.
struct Prefix {
  /// "10.0.0.0/8", "2001:db8::/32" or one address. Bits past the length must be zero.
  static std::optional<Prefix> parse(std::string_view text);
  /// The block of `length` bits that holds `address`.
  static Prefix around(const Address& address, int length);
  /// The block that holds `address` alone.
  static Prefix of(const Address& address);

  bool overlaps(const Prefix& other) const { return contains(other) || other.contains(*this); }
  bool contains(const Address& address) const;
  bool contains(const Prefix& other) const;
  std::string text() const;
  auto operator<=>(const Prefix&) const = default;

  Address base;
  int length = 0;
};

}  // namespace cordon::policy
