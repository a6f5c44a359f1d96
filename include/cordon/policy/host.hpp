#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "cordon/policy/address.hpp"

namespace cordon::policy {

/// A DNS name in its one spelling: lower-case ASCII, no final dot, never readable as a number.
class HostName {
 public:
  /// ASCII only, as names travel on the wire. Loads no library, so the gateway may call it.
  static std::optional<HostName> parse(std::string_view text);

  const std::string& text() const { return text_; }
  /// "localhost" or a name below it, which RFC 6761 reserves for loopback.
  bool is_loopback() const { return text_ == "localhost" || text_.ends_with(".localhost"); }
  auto operator<=>(const HostName&) const = default;

 private:
  explicit HostName(std::string text) : text_(std::move(text)) {}
  std::string text_;
};

/// The one host type of rules, DNS, CONNECT, SOCKS, the Host header and the TLS server name.
using Host = std::variant<HostName, Address>;

/// A name, a dotted-decimal address, or an IPv6 address with or without brackets.
std::optional<Host> parse_host(std::string_view text);
/// Canonical text, without brackets.
std::string host_text(const Host& host);

/// A name as a person types it, in its ASCII spelling. Loads libidn2 if it isn't ASCII already.
/// Throws Invalid if that is missing or refuses the name.
std::string ascii_spelling(std::string_view name);

/// A decimal number from 0 to 65535.
std::optional<std::uint16_t> parse_port(std::string_view text);

struct Destination {
  /// "HOST:PORT" or "[V6]:PORT"; the port may be left out if there is a `default_port`.
  static std::optional<Destination> parse(std::string_view text,
                                          std::optional<std::uint16_t> default_port = {});

  /// "example.com:443", "[2001:db8::1]:443"; the host alone if the port is 0.
  std::string text() const;
  auto operator<=>(const Destination&) const = default;

  Host host;
  std::uint16_t port = 0;
};

}  // namespace cordon::policy
