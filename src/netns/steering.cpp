// The ruleset, as nft(8) would print it:
//
//   chain screen { type filter hook prerouting; meta l4proto != tcp accept; not a SYN: accept
//                  ip daddr @set0 tcp dport 443 goto v4; ip daddr A-B tcp dport 1-65535 accept; ...
//                  }
//   chain v4     { tproxy ip to 127.0.0.1:1; meta mark set 1 }
//
// Later packets find their connection by its addresses, so only the SYN needs steering.

#include "cordon/netns/steering.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <map>

#include "cordon/netns/link.hpp"
#include "nftables.hpp"

namespace cordon::netns {
namespace {

using policy::Address;
using Bytes = std::vector<std::uint8_t>;

constexpr std::uint16_t kListenerPort = 1;
constexpr std::uint32_t kSteeredMark = 1;
constexpr std::uint32_t kPortOffset = 2;
constexpr std::uint32_t kFlagsOffset = 13;
constexpr const char* kScreen = "screen";

struct Family {
  std::uint8_t protocol;
  const char* chain;
  /// No packet from the link can carry this address, so only tproxy leads to the listener.
  const char* listener;
  std::uint32_t destination_offset;
};

constexpr Family kV4{NFPROTO_IPV4, "v4", "127.0.0.1", 16};
constexpr Family kV6{NFPROTO_IPV6, "v6", "::1", 24};

Bytes port_bytes(std::uint16_t port) {
  return {static_cast<std::uint8_t>(port >> 8), static_cast<std::uint8_t>(port)};
}

nft::Interval interval_of(const policy::Prefix& prefix) {
  const Bytes first(prefix.base.bytes().begin(), prefix.base.bytes().end());
  Bytes last = first;
  for (std::size_t bit = prefix.length; bit < last.size() * 8; ++bit) {
    last[bit / 8] |= 0x80 >> (bit % 8);
  }
  return {first, last};
}

/// In order, and without overlap. Two prefixes are either apart or one within the other.
std::vector<nft::Interval> intervals_of(std::vector<policy::Prefix> prefixes) {
  std::ranges::sort(prefixes);
  std::vector<nft::Interval> intervals;
  for (const policy::Prefix& prefix : prefixes) {
    nft::Interval next = interval_of(prefix);
    if (intervals.empty() || intervals.back().last < next.first) {
      intervals.push_back(std::move(next));
    }
  }
  return intervals;
}

void add_target(nft::Table& table, const Family& family, bool has_listener) {
  table.add_chain(family.chain);
  if (!has_listener) return;
  table.add_rule(family.chain, [&](nft::Rule& rule) {
    const Address address = Address::parse(family.listener).value();
    rule.tproxy(family.protocol, address.bytes(), port_bytes(kListenerPort));
    rule.set_mark(kSteeredMark);
  });
}

void pass_all_but_syns(nft::Table& table) {
  table.add_rule(kScreen, [](nft::Rule& rule) {
    rule.load_meta(NFT_META_L4PROTO).compare(NFT_CMP_NEQ, Bytes{IPPROTO_TCP}).accept();
  });
  table.add_rule(kScreen, [](nft::Rule& rule) {
    rule.load(NFT_PAYLOAD_TRANSPORT_HEADER, kFlagsOffset, 1).mask(TH_SYN | TH_ACK);
    rule.compare(NFT_CMP_NEQ, Bytes{TH_SYN}).accept();
  });
}

/// Lines with one verdict may be reordered, so all that share their ports become one rule. With a
/// set, its cost to a connection hardly grows with their number.
void add_run(nft::Table& table, std::span<const policy::Steering> run) {
  std::map<std::pair<bool, policy::PortRange>, std::vector<policy::Prefix>> groups;
  for (const policy::Steering& line : run) {
    groups[{line.prefix.base.is_v4(), line.ports}].push_back(line.prefix);
  }
  for (auto& group : groups) {
    const Family& family = group.first.first ? kV4 : kV6;
    const policy::PortRange ports = group.first.second;
    const std::vector<nft::Interval> addresses = intervals_of(std::move(group.second));
    // A set takes longer to make than two rules, which is what most policies come to.
    const std::string set = addresses.size() > 2 ? table.add_set(addresses) : "";
    for (const nft::Interval& interval :
         std::span(addresses).first(set.empty() ? addresses.size() : 1)) {
      table.add_rule(kScreen, [&](nft::Rule& rule) {
        rule.load_meta(NFT_META_NFPROTO).compare(NFT_CMP_EQ, Bytes{family.protocol});
        rule.load(NFT_PAYLOAD_TRANSPORT_HEADER, kPortOffset, 2);
        rule.within({port_bytes(ports.first), port_bytes(ports.last)});
        rule.load(NFT_PAYLOAD_NETWORK_HEADER, family.destination_offset, interval.first.size());
        set.empty() ? rule.within(interval) : rule.in_set(set);
        run.front().to_gateway ? rule.go_to(family.chain) : rule.accept();
      });
    }
  }
}

void fill_screen(nft::Table& table, std::span<const policy::Steering> lines, bool has_ipv6) {
  add_target(table, kV4, true);
  add_target(table, kV6, has_ipv6);
  pass_all_but_syns(table);
  while (!lines.empty()) {
    const auto end =
        std::ranges::find(lines, !lines.front().to_gateway, &policy::Steering::to_gateway);
    add_run(table, {lines.begin(), end});
    lines = {end, lines.end()};
  }
}

std::string table_name(std::uint32_t number) { return "cordon" + std::to_string(number); }

}  // namespace

Steered steer_with_tproxy(std::span<const policy::Steering> lines) {
  Steered steered;
  for (const Family& family : {kV4, kV6}) {
    sys::Fd listener = listen_tcp(Address::parse(family.listener).value(), kListenerPort);
    if (listener) steered.listeners.push_back(std::move(listener));
  }
  nft::Table table(table_name(0));
  table.add_prerouting_chain(kScreen);
  fill_screen(table, lines, steered.listeners.size() > 1);
  steered.netfilter = table.finish();
  return steered;
}

// A long screen takes several batches, so it is filled before any packet is led to it.
sys::Fd steer_anew(std::span<const policy::Steering> lines, bool has_ipv6, std::uint32_t number,
                   std::uint32_t replaced) {
  constexpr const char* kEntry = "entry";
  nft::Table table(table_name(number));
  table.add_chain(kScreen);
  fill_screen(table, lines, has_ipv6);
  table.commit();
  table.add_prerouting_chain(kEntry);
  table.add_rule(kEntry, [](nft::Rule& rule) { rule.go_to(kScreen); });
  // A helper that was killed may have left its table, and may have deleted the one before it.
  for (std::uint32_t old = replaced; old < number; ++old) table.delete_other(table_name(old));
  return table.finish();
}

}  // namespace cordon::netns
