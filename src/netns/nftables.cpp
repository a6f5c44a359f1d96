#include "nftables.hpp"

#include <linux/netfilter/nfnetlink.h>

#include <algorithm>
#include <array>
#include <bit>

#include "cordon/sys/error.hpp"

namespace cordon::netns::nft {
namespace {

// A batch must fit the socket's default send buffer, and a message its 4 KiB.
constexpr std::size_t kBatchSize = std::size_t{128} << 10;
constexpr std::size_t kIntervalsPerMessage = 48;

/// Every kind of message names its table in its first attribute.
Request message(nf_tables_msg_types type, const std::string& table) {
  Request request(NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE | NLM_F_APPEND,
                  nfgenmsg{.nfgen_family = NFPROTO_INET});
  request.text(NFTA_TABLE_NAME, table);
  return request;
}

Request batch_marker(int type) {
  return {type, 0, nfgenmsg{.res_id = htons(NFNL_SUBSYS_NFTABLES)}};
}

void put_value(Request& request, int type, Value value) {
  request.nest(type, [&] { request.bytes(NFTA_DATA_VALUE, value); });
}

/// A set holds an interval as its first value and the value after its last, if there is one.
void put_interval(Request& request, const Interval& interval) {
  request.nest(NFTA_LIST_ELEM, [&] { put_value(request, NFTA_SET_ELEM_KEY, interval.first); });
  std::vector<std::uint8_t> end = interval.last;
  auto digit = end.rbegin();
  while (digit != end.rend() && ++*digit == 0) ++digit;
  if (digit == end.rend()) return;
  request.nest(NFTA_LIST_ELEM, [&] {
    put_value(request, NFTA_SET_ELEM_KEY, end);
    request.big_endian(NFTA_SET_ELEM_FLAGS, NFT_SET_ELEM_INTERVAL_END);
  });
}

}  // namespace

Rule& Rule::expression(const std::string& name, const std::function<void()>& fill) {
  request_.nest(NFTA_LIST_ELEM,
                [&] { request_.text(NFTA_EXPR_NAME, name).nest(NFTA_EXPR_DATA, fill); });
  return *this;
}

Rule& Rule::load_meta(nft_meta_keys key) {
  return expression("meta", [&] {
    request_.big_endian(NFTA_META_KEY, key).big_endian(NFTA_META_DREG, NFT_REG_1);
  });
}

Rule& Rule::load(nft_payload_bases header, std::uint32_t offset, std::uint32_t size) {
  return expression("payload", [&] {
    request_.big_endian(NFTA_PAYLOAD_DREG, NFT_REG_1).big_endian(NFTA_PAYLOAD_BASE, header);
    request_.big_endian(NFTA_PAYLOAD_OFFSET, offset).big_endian(NFTA_PAYLOAD_LEN, size);
  });
}

Rule& Rule::mask(std::uint8_t bits) {
  return expression("bitwise", [&] {
    request_.big_endian(NFTA_BITWISE_SREG, NFT_REG_1).big_endian(NFTA_BITWISE_DREG, NFT_REG_1);
    request_.big_endian(NFTA_BITWISE_LEN, 1);
    put_value(request_, NFTA_BITWISE_MASK, std::array{bits});
    put_value(request_, NFTA_BITWISE_XOR, std::array<std::uint8_t, 1>{});
  });
}

Rule& Rule::compare(nft_cmp_ops operation, Value value) {
  return expression("cmp", [&] {
    request_.big_endian(NFTA_CMP_SREG, NFT_REG_1).big_endian(NFTA_CMP_OP, operation);
    put_value(request_, NFTA_CMP_DATA, value);
  });
}

Rule& Rule::within(const Interval& interval) {
  return compare(NFT_CMP_GTE, interval.first).compare(NFT_CMP_LTE, interval.last);
}

Rule& Rule::in_set(const std::string& name) {
  return expression("lookup", [&] {
    request_.text(NFTA_LOOKUP_SET, name).big_endian(NFTA_LOOKUP_SREG, NFT_REG_1);
  });
}

Rule& Rule::store(nft_registers into, Value value) {
  return expression("immediate", [&] {
    request_.big_endian(NFTA_IMMEDIATE_DREG, into);
    put_value(request_, NFTA_IMMEDIATE_DATA, value);
  });
}

Rule& Rule::tproxy(std::uint8_t family, Value address, Value port) {
  return store(NFT_REG_1, address).store(NFT_REG_2, port).expression("tproxy", [&] {
    request_.big_endian(NFTA_TPROXY_FAMILY, family);
    request_.big_endian(NFTA_TPROXY_REG_ADDR, NFT_REG_1)
        .big_endian(NFTA_TPROXY_REG_PORT, NFT_REG_2);
  });
}

Rule& Rule::set_mark(std::uint32_t mark) {
  store(NFT_REG_1, std::bit_cast<std::array<std::uint8_t, sizeof mark>>(mark));
  return expression("meta", [&] {
    request_.big_endian(NFTA_META_KEY, NFT_META_MARK).big_endian(NFTA_META_SREG, NFT_REG_1);
  });
}

Rule& Rule::verdict(int code, const std::string& chain) {
  const auto fill = [&] {
    request_.big_endian(NFTA_VERDICT_CODE, code);
    if (!chain.empty()) request_.text(NFTA_VERDICT_CHAIN, chain);
  };
  return expression("immediate", [&] {
    request_.big_endian(NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
    request_.nest(NFTA_IMMEDIATE_DATA, [&] { request_.nest(NFTA_DATA_VERDICT, fill); });
  });
}

Table::Table(std::string name) : name_(std::move(name)), netlink_(NETLINK_NETFILTER) {
  add(message(NFT_MSG_NEWTABLE, name_));
}

void Table::add_chain(const std::string& name) {
  add(message(NFT_MSG_NEWCHAIN, name_).text(NFTA_CHAIN_NAME, name));
}

void Table::add_prerouting_chain(const std::string& name) {
  Request request = message(NFT_MSG_NEWCHAIN, name_);
  request.text(NFTA_CHAIN_NAME, name).text(NFTA_CHAIN_TYPE, "filter").nest(NFTA_CHAIN_HOOK, [&] {
    request.big_endian(NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING).big_endian(NFTA_HOOK_PRIORITY, 0);
  });
  add(request);
}

void Table::add_rule(const std::string& chain, const std::function<void(Rule&)>& fill) {
  Request request = message(NFT_MSG_NEWRULE, name_);
  Rule rule(request);
  add(request.text(NFTA_RULE_CHAIN, chain).nest(NFTA_RULE_EXPRESSIONS, [&] { fill(rule); }));
}

std::string Table::add_set(std::span<const Interval> intervals) {
  std::string name = "set" + std::to_string(++sets_);
  add(message(NFT_MSG_NEWSET, name_)
          .text(NFTA_SET_NAME, name)
          .big_endian(NFTA_SET_ID, sets_)
          .big_endian(NFTA_SET_FLAGS, NFT_SET_INTERVAL)
          .big_endian(NFTA_SET_KEY_LEN, intervals.front().first.size()));
  while (!intervals.empty()) {
    const auto some = intervals.first(std::min(intervals.size(), kIntervalsPerMessage));
    Request request = message(NFT_MSG_NEWSETELEM, name_);
    add(request.text(NFTA_SET_ELEM_LIST_SET, name).nest(NFTA_SET_ELEM_LIST_ELEMENTS, [&] {
      for (const Interval& interval : some) put_interval(request, interval);
    }));
    intervals = intervals.subspan(some.size());
  }
  return name;
}

void Table::delete_other(const std::string& table) {
  // Deleting one that doesn't exist is an error, and making one that does is none.
  add(message(NFT_MSG_NEWTABLE, table));
  add(message(NFT_MSG_DELTABLE, table));
}

sys::Fd Table::finish() {
  commit();
  return netlink_.release();
}

void Table::add(const Request& request) {
  if (netlink_.batch_size() >= kBatchSize) commit();
  if (netlink_.batch_size() == 0) netlink_.add(batch_marker(NFNL_MSG_BATCH_BEGIN));
  netlink_.add(request);
}

void Table::commit() {
  netlink_.add(batch_marker(NFNL_MSG_BATCH_END));
  if (const int error = netlink_.commit()) {
    throw sys::SetupError("steer connections with nftables' tproxy", sys::error_text(error),
                          "run `sudo modprobe nft_tproxy`, or use a kernel that has that module, "
                          "which WSL2's 5.15 doesn't",
                          error);
  }
}

}  // namespace cordon::netns::nft
