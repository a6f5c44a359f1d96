#include "cordon/policy/network.hpp"

#include <algorithm>

#include "cordon/policy/invalid.hpp"
#include "cordon/policy/text.hpp"
#include "guard.hpp"

namespace cordon::policy {
namespace {

constexpr auto kNone = std::string_view::npos;

std::optional<std::string> bind_address(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']') && has(text, ':')) {
    text = text.substr(1, text.size() - 2);
  }
  const std::size_t percent = text.find('%');
  if (percent == kNone) {
    const auto host = has(text, '[') ? std::nullopt : parse_host(ascii_spelling(text));
    if (!host) return std::nullopt;
    return host_text(*host);
  }
  const auto address = Address::parse(text.substr(0, percent));
  const std::string_view zone = text.substr(percent + 1);
  const auto in_zone = [](char c) { return is_letter(c) || is_digit(c) || has("-_.", c); };
  if (!address || address->is_v4() || zone.empty() || !std::ranges::all_of(zone, in_zone)) {
    return std::nullopt;
  }
  return address->text() + "%" + std::string(zone);
}

void check_synthetic_range(const Prefix& range) {
  // Single forbidden addresses do no harm: nothing in the range is ever dialled by its number.
  const auto unusable = [&](const ScopedBlock& block) {
    return block.scope > Scope::kPrivate && block.prefix.length < 32 &&
           block.prefix.overlaps(range);
  };
  if (!range.base.is_v4() || range.length > 29 || std::ranges::any_of(scoped_blocks(), unusable)) {
    throw Invalid("invalid --synthetic-range " + range.text() +
                  ": it must be an IPv4 block of /29 or more, clear of loopback, link-local and "
                  "multicast addresses, such as 100.96.0.0/15");
  }
}

std::string named(const Rule& rule) {
  return "rule " + in_quotes(rule.text()) + (rule.origin.empty() ? "" : " in " + rule.origin);
}

Address nth_address(const Prefix& range, std::uint8_t n) {
  std::array<std::uint8_t, 4> bytes{};
  std::ranges::copy(range.base.bytes().last(4), bytes.begin());
  bytes.back() |= n;
  return Address::from_bytes(bytes);
}

}  // namespace

Publication Publication::parse(std::string_view text) {
  const auto invalid = [whole = text](const std::string& why) {
    return Invalid("invalid --publish " + in_quotes(whole) + ": " + why);
  };
  text = trimmed(text);
  const std::size_t last = text.rfind(':');
  // Without a colon, both `outside` and the port inside are the whole text.
  const std::string_view outside = text.substr(0, last);
  const std::size_t middle = outside.rfind(':');

  const auto host_port = parse_port(outside.substr(middle == kNone ? 0 : middle + 1));
  const auto port = parse_port(text.substr(last + 1));
  if (!host_port || !port || *port == 0) {
    throw invalid(
        "write PORT or [ADDR:]HOSTPORT:PORT with ports from 1 to 65535; HOSTPORT 0 picks one");
  }
  Publication publication{.host_port = *host_port, .port = *port};
  if (middle != kNone) {
    auto address = bind_address(outside.substr(0, middle));
    if (!address) throw invalid("ADDR must be an address or a host name, as in 127.0.0.1:8080:80");
    publication.address = std::move(*address);
  }
  return publication;
}

std::string Publication::text() const {
  return (has(address, ':') ? "[" + address + "]" : address) + ":" + std::to_string(host_port) +
         ":" + std::to_string(port);
}

bool NetworkPolicy::inspects() const {
  const auto looks_inside = [](const Rule& rule) {
    return rule.scheme == Scheme::kHttps || rule.scheme == Scheme::kGit;
  };
  return has_gateway() &&
         (learns_paths || !secrets.empty() || std::ranges::any_of(rules, looks_inside));
}

void NetworkPolicy::check() const {
  if (!has_gateway()) return;
  if (synthetic_range != NetworkPolicy{}.synthetic_range) check_synthetic_range(synthetic_range);

  std::vector<std::uint16_t> loopback_ports;
  for (const Rule& rule : rules) {
    if (!rule.grants()) continue;
    const auto* block = std::get_if<Prefix>(&rule.host);
    if (block != nullptr && synthetic_range.contains(*block)) {
      throw Invalid("invalid " + named(rule) + ": cordon maps names into " +
                    synthetic_range.text() +
                    "; move them to a block that you don't use with --synthetic-range CIDR");
    }
    if (!rule.is_loopback()) continue;
    for (int port = rule.ports.front().first; port <= rule.ports.front().last; ++port) {
      if (std::ranges::find(loopback_ports, port) != loopback_ports.end()) continue;
      loopback_ports.push_back(static_cast<std::uint16_t>(port));
      if (loopback_ports.size() > kMaxLoopbackPorts) {
        throw Invalid("invalid " + named(rule) + ": at most " + std::to_string(kMaxLoopbackPorts) +
                      " loopback ports can be led into the sandbox; name those that you need");
      }
    }
  }
}

LinkAddresses LinkAddresses::within(const Prefix& synthetic_range) {
  return {.gateway = nth_address(synthetic_range, 1),
          .sandbox = nth_address(synthetic_range, 2),
          .gateway_v6 = Address::parse("fd63:6f72:646f::1").value(),
          .sandbox_v6 = Address::parse("fd63:6f72:646f::2").value()};
}

}  // namespace cordon::policy
