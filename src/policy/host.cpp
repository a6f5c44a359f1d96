#include "cordon/policy/host.hpp"

#include <algorithm>

#include "cordon/policy/text.hpp"

namespace cordon::policy {
namespace {

constexpr std::size_t kLongestName = 253;
constexpr std::size_t kLongestLabel = 63;

// getaddrinfo reads "0x7f.1", "017700000001" and "127.1" as addresses. All such forms end in a
// number, which no top-level domain is.
bool is_number(std::string_view label) {
  const bool hex = label.starts_with("0x");
  return label.find_first_not_of(hex ? "0123456789abcdef" : "0123456789", hex ? 2 : 0) ==
         std::string_view::npos;
}

}  // namespace

std::optional<HostName> HostName::parse(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  // A leading hyphen would make the name an option wherever it is pasted.
  if (text.size() > kLongestName || text.starts_with('-')) return std::nullopt;

  std::string name = lower_case(text);
  std::size_t label = 0;
  for (const char c : name) {
    if (c == '.' && label > 0) {
      label = 0;
    } else if (!(is_letter(c) || is_digit(c) || c == '-' || c == '_') || ++label > kLongestLabel) {
      return std::nullopt;
    }
  }
  if (label == 0 || is_number(std::string_view(name).substr(name.size() - label))) {
    return std::nullopt;
  }
  return HostName(std::move(name));
}

std::optional<Host> parse_host(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']') && has(text, ':')) {
    return Address::parse(text.substr(1, text.size() - 2));
  }
  if (auto name = HostName::parse(text)) return std::move(*name);
  return Address::parse(text);
}

std::string host_text(const Host& host) {
  return std::visit([](const auto& alternative) { return std::string(alternative.text()); }, host);
}

std::optional<std::uint16_t> parse_port(std::string_view text) {
  return whole_number<std::uint16_t>(text);
}

std::optional<Destination> Destination::parse(std::string_view text,
                                              std::optional<std::uint16_t> default_port) {
  std::optional<std::uint16_t> port = default_port;
  const std::size_t colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  if (colon != std::string_view::npos) {
    port = parse_port(text.substr(colon + 1));
    if (port == 0) return std::nullopt;
  }
  auto host = parse_host(text.substr(0, colon));
  if (!host || !port) return std::nullopt;
  return Destination{std::move(*host), *port};
}

std::string Destination::text() const {
  std::string name = host_text(host);
  if (port == 0) return name;
  return (has(name, ':') ? "[" + name + "]" : name) + ":" + std::to_string(port);
}

}  // namespace cordon::policy
