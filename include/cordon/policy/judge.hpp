#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/policy/network.hpp"
#include "cordon/policy/reason.hpp"
#include "cordon/policy/request.hpp"

namespace cordon::policy {

/// Permission to connect to one checked address. Only a Judge makes one.
class Permit {
 public:
  const Address& address() const { return address_; }
  std::uint16_t port() const { return port_; }

 private:
  friend class Judge;
  Permit(Address address, std::uint16_t port) : address_(address), port_(port) {}

  Address address_;
  std::uint16_t port_;
};

struct Decision {
  bool allowed() const { return verdict_of(reason) == Verdict::kAllowed; }

  Reason reason = Reason::kNotListed;
  const Rule* rule = nullptr;  ///< The deciding rule, if one decided. Lives as long as the Judge.
  /// If not empty, only HTTP requests that decide_request allows may pass. These are the paths of
  /// `narrow`, with "/" for a rule that has none.
  std::vector<std::string> paths;
  std::vector<const Rule*> narrow;  ///< The rules, if all that allow the destination are narrow.
  /// The connection goes through the inspector, which decrypts it if it is TLS.
  bool inspected = false;
  std::optional<Permit> permit;  ///< Set by decide_address alone.
};

/// One line of the kernel's first-match screen in front of the gateway.
struct Steering {
  Prefix prefix;
  PortRange ports;
  bool to_gateway = true;
};

/// Every network decision, for the gateway, the supervisor and `cordon explain` alike. A decision
/// takes no longer with 10,000 rules than with 10. Copies share their rules, and a live change
/// assigns a new Judge: whoever keeps a Decision's rule across a wait keeps a copy of its Judge.
class Judge {
 public:
  /// Throws what NetworkPolicy::check does.
  explicit Judge(NetworkPolicy policy);

  const NetworkPolicy& policy() const;

  /// Whether DNS answers for the name: it is allowed on at least one port.
  Decision decide_name(const HostName& name) const;
  /// The verdict before any look-up. An address is also held to the guard.
  Decision decide(const Destination& destination) const;
  /// The verdict on one address that the destination led to, with a Permit if it may be dialled.
  /// `own` holds this machine's addresses.
  Decision decide_address(const Destination& destination, const Address& address,
                          std::span<const Address> own) const;
  /// The verdict on one HTTP request, on any connection that decide() allows.
  RequestDecision decide_request(const Destination& destination, const Request& request) const;
  /// Whether a deny rule matches, whatever else does.
  bool denies(const Destination& destination) const;
  /// Whether --ask holds this destination for an answer: only a plain allow rule is missing. Port 0
  /// stands for a name that is looked up.
  bool asks(const Destination& destination) const;
  /// Whether --upstream-resolves hands the name to the proxy.
  bool delegates(const Destination& destination) const;

  /// Which TCP destinations reach the gateway at all, synthetic addresses included.
  std::vector<Steering> steering() const;
  /// The addresses and ports of the sandbox's loopback that lead to the host's.
  std::vector<Destination> loopback_forwards() const;

 private:
  /// The rules of secrets that match host and port.
  std::vector<const Rule*> secret_rules(const Destination& destination) const;

  struct Index;
  std::shared_ptr<const Index> index_;
};

/// Whether a request target ("/files/a?b") stays under one of `prefixes` however an origin decodes
/// and normalises it.
bool path_allowed(std::span<const std::string> prefixes, std::string_view target);

}  // namespace cordon::policy
