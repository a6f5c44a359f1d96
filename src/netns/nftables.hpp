#pragma once

#include <netinet/in.h>
// These follow the C library's header, whose definitions they then leave out.
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include <vector>

#include "netlink.hpp"

/// The few nftables messages that steering needs. Loading libnftables would cost a launch more than
/// sending them does.
namespace cordon::netns::nft {

using Value = std::span<const std::uint8_t>;

/// Both ends are included, in network order.
struct Interval {
  std::vector<std::uint8_t> first;
  std::vector<std::uint8_t> last;
};

/// A rule's expressions. A test that fails ends the rule; each looks at what was loaded last.
class Rule {
 public:
  explicit Rule(Request& request) : request_(request) {}

  Rule& load_meta(nft_meta_keys key);
  Rule& load(nft_payload_bases header, std::uint32_t offset, std::uint32_t size);
  Rule& mask(std::uint8_t bits);

  Rule& compare(nft_cmp_ops operation, Value value);
  Rule& within(const Interval& interval);
  Rule& in_set(const std::string& name);

  Rule& tproxy(std::uint8_t family, Value address, Value port);
  Rule& set_mark(std::uint32_t mark);
  Rule& accept() { return verdict(NF_ACCEPT, {}); }
  Rule& go_to(const std::string& chain) { return verdict(NFT_GOTO, chain); }

 private:
  Rule& expression(const std::string& name, const std::function<void()>& fill);
  Rule& store(nft_registers into, Value value);
  Rule& verdict(int code, const std::string& chain);

  Request& request_;
};

/// A new table for both IP families in this network namespace. Throws SetupError.
class Table {
 public:
  explicit Table(std::string name);

  void add_chain(const std::string& name);
  void add_prerouting_chain(const std::string& name);
  void add_rule(const std::string& chain, const std::function<void(Rule&)>& fill);
  /// From intervals in order that don't overlap. Returns its name.
  std::string add_set(std::span<const Interval> intervals);
  void delete_other(const std::string& table);
  /// What is added after this takes effect at one moment, if it is under 128 KiB.
  void commit();
  /// Commits what is left, and gives up the socket.
  sys::Fd finish();

 private:
  void add(const Request& request);

  std::string name_;
  Netlink netlink_;
  std::uint32_t sets_ = 0;
};

}  // namespace cordon::netns::nft
