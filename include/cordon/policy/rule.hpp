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

/// What a rule lets a connection carry.
enum class Scheme {
  kAny,    ///< Any bytes. "https://example.com/" with no path or method is such a rule.
  kHttp,   ///< Plain HTTP requests.
  kHttps,  ///< HTTP requests inside TLS.
  kGit,    ///< The requests of git and LFS inside TLS, for one repository.
};

/// Whether a rule may list this method.
bool is_method(std::string_view word);

struct Rule {
  /// One rule as a user writes it. Throws Invalid.
  static Rule parse(std::string_view text, RuleKind kind, std::string origin = {});
  /// Rules separated by commas. Throws Invalid.
  static std::vector<Rule> parse_list(std::string_view text, RuleKind kind,
                                      const std::string& origin = {});

  /// One rule of the secret `name`. It always has a scheme, HTTPS unless it says otherwise.
  /// Throws Invalid.
  static Rule parse_for_secret(std::string_view text, std::string name, std::string origin = {});

  /// Whether host and port match; the path is not looked at.
  bool matches(const Destination& destination) const;
  /// Whether this rule matches every connection and request that `other` matches.
  bool covers(const Rule& other) const;
  /// The addresses that the host stands for: a block, both loopback addresses for "localhost" and
  /// the names below it, and none for any other name.
  std::vector<Prefix> blocks() const;
  /// Whether the host is loopback and nothing else.
  bool is_loopback() const;
  bool grants() const { return kind != RuleKind::kDeny && kind != RuleKind::kUpstreamResolves; }
  /// Whether only some HTTP requests pass, and nothing else.
  bool narrows() const { return scheme != Scheme::kAny; }
  /// GET includes HEAD.
  bool has_method(std::string_view method) const;
  /// The canonical spelling, which parses to the same rule. It leaves out `kind` and `secret`.
  std::string text() const;
  /// The flag and its value, ready to paste in a shell: "--secret 'KEY@GET https://a.test/'".
  std::string flag() const;

  RuleKind kind = RuleKind::kAllow;
  HostPattern host;
  std::vector<PortRange> ports;
  Scheme scheme = Scheme::kAny;
  std::vector<std::string> methods;  ///< Sorted. If empty, all.
  std::string path;      ///< A prefix, or empty for all; or a repository, without ".git".
  std::string branches;  ///< The pattern for branches that may be pushed. If empty, none may.
  std::string secret;    ///< The name of the Secret that the requests of this rule may carry.
  std::string origin;    ///< Where it was written: "--allow", "profile npm", "ci.json:12".
};

}  // namespace cordon::policy
