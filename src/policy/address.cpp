#include "cordon/policy/address.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "cordon/policy/text.hpp"

namespace cordon::policy {
namespace {

constexpr std::array<std::uint8_t, 12> kMapped = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

int bit_count(const Address& address) { return address.is_v4() ? 32 : 128; }

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  if (has(text, '\0')) return std::nullopt;
  const bool v6 = has(text, ':');
  std::array<std::uint8_t, 16> bytes{};
  if (inet_pton(v6 ? AF_INET6 : AF_INET, std::string(text).c_str(), bytes.data()) != 1) {
    return std::nullopt;
  }
  return from_bytes(std::span(bytes).first(v6 ? 16 : 4));
}

Address Address::from_bytes(std::span<const std::uint8_t> bytes) {
  Address address;
  std::ranges::copy(kMapped, address.bytes_.begin());
  std::ranges::copy(bytes, std::span(address.bytes_).last(bytes.size()).begin());
  return address;
}

bool Address::is_v4() const { return std::equal(kMapped.begin(), kMapped.end(), bytes_.begin()); }

bool Address::is_loopback() const {
  return is_v4() ? bytes()[0] == 127 : std::ranges::equal(bytes_, in6addr_loopback.s6_addr);
}

std::span<const std::uint8_t> Address::bytes() const {
  return std::span(bytes_).last(is_v4() ? 4 : 16);
}

std::string Address::text() const {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  return inet_ntop(is_v4() ? AF_INET : AF_INET6, bytes().data(), buffer.data(), buffer.size());
}

std::optional<Prefix> Prefix::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto base = Address::parse(text.substr(0, slash));
  if (!base) return std::nullopt;
  if (slash == std::string_view::npos) return of(*base);

  const auto written = whole_number<std::uint8_t>(text.substr(slash + 1));
  if (!written) return std::nullopt;
  const bool mapped = base->is_v4() && has(text, ':');
  const int length = *written - (mapped ? 96 : 0);
  if (length < 0 || length > bit_count(*base)) return std::nullopt;
  const Prefix prefix = around(*base, length);
  if (prefix.base != *base) return std::nullopt;
  return prefix;
}

Prefix Prefix::around(const Address& address, int length) {
  const auto bytes = address.bytes();
  std::array<std::uint8_t, 16> kept{};
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const int bits = std::clamp(length - static_cast<int>(i) * 8, 0, 8);
    kept[i] = static_cast<std::uint8_t>(bytes[i] & (0xff00 >> bits));
  }
  return {Address::from_bytes(std::span(kept).first(bytes.size())), length};
}

Prefix Prefix::of(const Address& address) { return {address, bit_count(address)}; }

bool Prefix::contains(const Address& address) const {
  return address.is_v4() == base.is_v4() && around(address, length).base == base;
}

bool Prefix::contains(const Prefix& other) const {
  return length <= other.length && contains(other.base);
}

std::string Prefix::text() const {
  return length == bit_count(base) ? base.text() : base.text() + "/" + std::to_string(length);
}

}  // namespace cordon::policy
