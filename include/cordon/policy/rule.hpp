#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cordon/policy/host.hpp"

namespace cordon::policy {

struct PortRange {
  bool contains(std::uint16_t port) const { return first <= port && port <= last; }
  auto operator<=>(const PortRange&) const = default;

  std::uint16_t first = 1;
  std::uint16_t last = 65535;
};

enum class RuleKind {
  kAllow,             ///< Public addresses only.
  kAllowLan,          ///< Private networks too, but not this machine: srt's meaning of "allowed".
  kAllowPrivate,      ///< Private networks and this machine.
  kDeny,              ///< Beats every allow.
  kUpstreamResolves,  ///< Grants nothing: selects the names that a proxy resolves.
};

/// The flag that takes rules of this kind: "--allow".
std::string_view flag_of(RuleKind kind);

struct AnyHost {
  auto operator<=>(const AnyHost&) const = default;
};

/// "*.example.com": any depth below the name, but not the name itself.
struct Subdomains {
  auto operator<=>(const Subdomains&) const = default;
  HostName of;
};

using HostPattern = std::variant<AnyHost, HostName, Subdomains, Prefix>;

struct Rule {
  /// One rule as a user writes it. Throws Invalid.
  static Rule parse(std::string_view text, RuleKind kind, std::string origin = {});
  /// Rules separated by commas. Throws Invalid.
  static std::vector<Rule> parse_list(std::string_view text, RuleKind kind,
                                      const std::string& origin = {});

  /// Whether host and port match; the path is not looked at.
  bool matches(const Destination& destination) const;
  /// Whether this rule matches every host, port and path that `other` matches.
  bool covers(const Rule& other) const;
  /// The addresses that the host stands for: a block, both loopback addresses for "localhost" and
  /// the names below it, and none for any other name.
  std::vector<Prefix> blocks() const;
  /// Whether the host is loopback and nothing else.
  bool is_loopback() const;
  bool grants() const { return kind != RuleKind::kDeny && kind != RuleKind::kUpstreamResolves; }
  /// The canonical spelling, which parses to the same rule.
  std::string text() const;

  RuleKind kind = RuleKind::kAllow;
  HostPattern host;
  std::vector<PortRange> ports;
  std::string path;    ///< If not empty: plain HTTP under this prefix only.
  std::string origin;  ///< Where it was written: "--allow", "profile npm", "ci.json:12".
};

}  // namespace cordon::policy
