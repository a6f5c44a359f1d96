#include "name_queries.hpp"

#include <algorithm>
#include <string_view>

#include "cordon/wire/dns.hpp"

namespace cordon::egress {
namespace {

namespace control = wire::control;
using control::Found;

// Only these fixed prefixes are looked up: labels of the command's choosing could carry data out.
constexpr std::string_view kKnownServices[] = {"_autodiscover._tcp.", "_caldavs._tcp.",
                                               "_carddavs._tcp.",     "_dmarc.",
                                               "_etcd-client._tcp.",  "_etcd-client-ssl._tcp.",
                                               "_grpc_config.",       "_grpclb._tcp.",
                                               "_imap._tcp.",         "_imaps._tcp.",
                                               "_kerberos.",          "_kerberos._tcp.",
                                               "_kerberos._udp.",     "_ldap._tcp.",
                                               "_ldaps._tcp.",        "_matrix._tcp.",
                                               "_matrix-fed._tcp.",   "_minecraft._tcp.",
                                               "_mongodb._tcp.",      "_mta-sts.",
                                               "_mysql._tcp.",        "_mysqlx._tcp.",
                                               "_postgresql._tcp.",   "_redis._tcp.",
                                               "_sip._tcp.",          "_sip._udp.",
                                               "_sips._tcp.",         "_submission._tcp.",
                                               "_submissions._tcp.",  "_xmpp-client._tcp.",
                                               "_xmpp-server._tcp.",  "_xmpps-client._tcp."};

// apt would follow these to another host and ask that for the first, which name binding refuses.
// Without an answer it connects to the name that it was given.
constexpr std::string_view kUnansweredServices[] = {"_http._tcp.", "_https._tcp."};

}  // namespace

bool NameQueries::may_ask_for_records(const policy::HostName& name) {
  const std::string_view text = name.text();
  const std::string_view owner = wire::dns::without_service(text);
  const std::string_view service = text.substr(0, text.size() - owner.size());
  const auto host = policy::HostName::parse(owner);
  if (!host || host->is_loopback() || std::ranges::count(kUnansweredServices, service) > 0) {
    return false;
  }
  const policy::Decision whole = judge_.decide_name(name);
  const policy::Decision base = judge_.decide_name(*host);
  constexpr auto kDenied = policy::Reason::kDeniedByRule;
  if (whole.reason == kDenied || base.reason == kDenied) return false;
  if (whole.allowed() || !base.allowed()) return whole.allowed();
  if (std::ranges::count(kKnownServices, service) > 0) return true;
  reporter_.note("the look-up of " + name.text() +
                 " got an empty answer, since cordon doesn't know that service; allow it with "
                 "--allow " +
                 name.text());
  return false;
}

bool NameQueries::is_left_to_proxy(const policy::HostName& name) const {
  return std::ranges::any_of(judge_.policy().rules, [&](const policy::Rule& rule) {
    return rule.kind == policy::RuleKind::kUpstreamResolves &&
           rule.matches({name, rule.ports.front().first});
  });
}

bool NameQueries::are_public(const std::vector<io::Endpoint>& endpoints) {
  const policy::Judge public_only(policy::NetworkPolicy{.mode = policy::NetworkMode::kPublic});
  const std::vector<policy::Address>* own = own_.current();
  return own != nullptr && !endpoints.empty() &&
         std::ranges::all_of(endpoints, [&](const io::Endpoint& endpoint) {
           const policy::Destination any_port{endpoint.address(), 1};
           return public_only.decide_address(any_port, endpoint.address(), *own).allowed();
         });
}

io::Task<control::Resolved> NameQueries::answer(control::Resolve question) {
  control::Resolved resolved{question.id};
  const std::optional<policy::HostName> name = policy::HostName::parse(question.host);
  if (!name) co_return resolved;
  // A service's name means nothing outside the job.
  const std::string_view owner = wire::dns::without_service(name->text());
  if (std::ranges::count(judge_.policy().services, owner, &policy::ServiceLink::name) > 0) {
    co_return resolved;
  }

  if (question.record_type == wire::dns::kAddressRecord && judge_.decide_name(*name).allowed()) {
    bool is_public = is_left_to_proxy(*name);
    if (!is_public) {
      const policy::Host host = *name;
      const io::Lookup lookup = co_await resolver_.resolve(host, io::Search::kOff);
      is_public = are_public(lookup.endpoints);
    }
    if (is_public) resolved.found = Found::kPublicAddresses;
  } else if (wire::dns::is_relayed(question.record_type) && may_ask_for_records(*name)) {
    io::Lookup lookup = co_await resolver_.records(*name, question.record_type);
    if (!lookup.error.empty() || lookup.reply.size() > control::kMaxDnsReply) {
      resolved.found = Found::kFailure;
    } else if (!lookup.reply.empty()) {
      resolved.found = Found::kRecords;
      resolved.reply = std::move(lookup.reply);
    } else if (lookup.no_such_name) {
      resolved.found = Found::kNoSuchName;
    }
  }
  co_return resolved;
}

}  // namespace cordon::egress
