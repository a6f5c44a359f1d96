#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/policy/rule.hpp"
#include "cordon/policy/secret.hpp"

namespace cordon::policy {

enum class NetworkMode { kAllowlist, kPublic, kNone, kHost };

/// "[ADDR:]HOSTPORT:PORT".
struct Publication {
  /// Throws Invalid.
  static Publication parse(std::string_view text);
  std::string text() const;
  auto operator<=>(const Publication&) const = default;

  std::string address = "127.0.0.1";  ///< A name or an address, perhaps with a zone; no brackets.
  std::uint16_t host_port = 0;        ///< 0 picks a free one.
  std::uint16_t port = 0;
  /// Set for a port of a job's service. Nothing is bound on the host: steps ask on this channel.
  int channel = -1;
};

/// A port of a job's service that this sandbox may reach.
struct ServiceLink {
  std::string name;
  std::uint16_t port = 0;
  int channel = -1;          ///< To the service's supervisor. Negative if it was never started.
  bool on_loopback = false;  ///< That port of the sandbox's loopback leads there too.
};

struct NetworkPolicy {
  bool has_gateway() const {
    return mode == NetworkMode::kAllowlist || mode == NetworkMode::kPublic;
  }

  /// Whether a run needs the inspector: it has a secret, or a rule that looks inside TLS.
  bool inspects() const;

  /// Throws Invalid if the rules can't be enforced together, or with this synthetic range.
  void check() const;

  /// Each takes listening sockets in the sandbox's network.
  static constexpr std::size_t kMaxLoopbackPorts = 256;

  static constexpr std::chrono::seconds kDefaultAskTimeout{60};

  NetworkMode mode = NetworkMode::kAllowlist;
  std::vector<Rule> rules;  ///< Of every kind, and those of the secrets.
  std::vector<Rule> quiet;  ///< Their refusals get no line. They decide nothing.
  std::vector<Secret> secrets;
  /// Decrypt every allowed host on port 443, so that `cordon learn` sees the paths.
  bool learns_paths = false;
  bool proxy_env = false;
  bool ask = false;  ///< An unlisted destination waits for an answer from outside.
  std::optional<std::chrono::milliseconds> ask_timeout;
  std::string upstream = "env";  ///< May hold credentials: never print it as it is.
  std::vector<Publication> publish;
  std::vector<Prefix> publish_from;
  std::vector<ServiceLink> services;
  std::optional<std::string> advertise_host;
  /// The IPv4 block that names are mapped into.
  Prefix synthetic_range = Prefix::parse("198.18.0.0/15").value();
};

/// The fixed addresses and ports of the link between the sandbox and its gateway.
struct LinkAddresses {
  static LinkAddresses within(const Prefix& synthetic_range);

  static constexpr std::uint16_t kHttpProxyPort = 3128;
  static constexpr std::uint16_t kSocksProxyPort = 1080;

  Address gateway;  ///< The range's first host address (.1): DNS, and the proxies of --proxy-env.
  Address sandbox;  ///< Its second. Names get the rest.
  Address gateway_v6;
  Address sandbox_v6;
};

}  // namespace cordon::policy
