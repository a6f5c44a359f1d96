// A job's services in a step's network policy. No ceiling judges these rules, since none of them
// leads out of the job: the supervisor dials them through the service's channel alone.

#include "service_links.hpp"

#include <algorithm>

#include "cordon/policy/invalid.hpp"

namespace cordon::config {
namespace {

using policy::NetworkMode;
using policy::Rule;
using policy::RuleKind;
using policy::ServiceLink;

const Rule* denial_of(const policy::NetworkPolicy& network, std::string_view host,
                      std::uint16_t port) {
  const policy::Destination destination{policy::parse_host(host).value(), port};
  const auto rule = std::ranges::find_if(network.rules, [&](const Rule& one) {
    return one.kind == RuleKind::kDeny && one.matches(destination);
  });
  return rule == network.rules.end() ? nullptr : &*rule;
}

/// What else this port of the sandbox's loopback is for, or "".
std::string other_use_of(const policy::NetworkPolicy& network, std::uint16_t port) {
  for (const ServiceLink& link : network.services) {
    if (link.port == port && link.on_loopback) return "leads to the service " + link.name;
  }
  if (std::ranges::count(network.publish, port, &policy::Publication::port) > 0) {
    return "is this step's own";
  }
  if (denial_of(network, "127.0.0.1", port) != nullptr) return "is denied";
  const bool forwarded = std::ranges::any_of(network.rules, [&](const Rule& rule) {
    return rule.grants() && rule.is_loopback() && rule.ports.front().contains(port);
  });
  return forwarded ? "leads to this machine" : "";
}

void add_link(policy::Policy& policy, ServiceLink link) {
  policy::NetworkPolicy& network = policy.network;
  const std::string port = ':' + std::to_string(link.port);
  if (const Rule* rule = denial_of(network, link.name, link.port)) {
    throw policy::Invalid("the deny rule " + rule->text() + " (" + rule->origin +
                          ") covers the service " + link.name + port +
                          "; give the service another name or port");
  }
  const std::string other_use = other_use_of(network, link.port);
  link.on_loopback = other_use.empty();
  network.rules.push_back(Rule::parse(link.name + port, RuleKind::kAllowPrivate, kServiceOrigin));
  if (link.on_loopback) {
    network.rules.push_back(
        Rule::parse("localhost" + port, RuleKind::kAllowPrivate, kServiceOrigin));
  } else {
    policy.notes.push_back("localhost" + port + ' ' + other_use + ", so reach the service " +
                           link.name + " as " + link.name + port);
  }
  network.services.push_back(std::move(link));
}

}  // namespace

void link_services(policy::Policy& policy, const CiLayer& ci) {
  policy::NetworkPolicy& network = policy.network;
  if (!ci.publishes) network.publish.clear();
  if (ci.served.empty() && ci.services.empty()) return;
  if (network.mode == NetworkMode::kHost) {
    throw policy::Invalid(
        "a service's ports stay inside the job, which the network mode host can't do; use the mode "
        "allowlist or public");
  }
  network.publish.insert(network.publish.end(), ci.served.begin(), ci.served.end());
  if (ci.services.empty()) return;
  // An offline step gets a gateway that leads to its services, and nowhere else.
  if (network.mode == NetworkMode::kNone) {
    network = {.upstream = "none",
               .publish = network.publish,
               .publish_from = network.publish_from,
               .advertise_host = network.advertise_host};
  }
  for (const ServiceLink& link : ci.services) add_link(policy, link);
  network.check();
}

}  // namespace cordon::config
