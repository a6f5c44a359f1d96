#include "gateway_handover.hpp"

#include <fcntl.h>

#include <algorithm>
#include <iterator>
#include <type_traits>

#include "cordon/sys/error.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::supervisor {
namespace {

/// The one list of what is handed over, in order, for packing and unpacking alike.
void for_each_field(GatewayHandover& it, auto& visit) {
  auto& [control, dns_udp, dns_tcp, http_proxy, socks_proxy, transparent, watchers, open_ports,
         held_syns, has_public_range] = it.sockets;
  [&](auto&... fields) { (visit(fields), ...); }(
      it.network.mode, it.network.proxy_env, it.network.ask, it.network.synthetic_range,
      it.network.rules, control, dns_udp, dns_tcp, http_proxy, socks_proxy, transparent, watchers,
      open_ports, held_syns, has_public_range, it.init, it.status, it.netfilter, it.sandbox_network,
      it.timed);
}

template <typename Value>
concept Number = std::is_integral_v<Value> || std::is_enum_v<Value>;

struct Packer {
  void operator()(Number auto number) { text += std::to_string(static_cast<int>(number)) + '\n'; }
  void operator()(const policy::Prefix& prefix) { text += prefix.text() + '\n'; }
  void operator()(const policy::Rule& rule) {
    (*this)(rule.kind);
    text += '@' + rule.secret + '\n' + rule.text() + '\n';
  }
  void operator()(const sys::Fd& fd) {
    if (fd) sys::check(::fcntl(fd.get(), F_SETFD, 0), "keep the gateway's descriptors");
    (*this)(fd.get());
  }
  template <typename Item>
  void operator()(const std::vector<Item>& items) {
    (*this)(items.size());
    for (const Item& item : items) (*this)(item);
  }

  std::string text;
};

struct Unpacker {
  std::string line() { return std::string(lines.at(next++)); }
  int number() { return std::stoi(line()); }

  template <Number Value>
  void operator()(Value& value) {
    value = static_cast<Value>(number());
  }
  void operator()(policy::Prefix& prefix) { prefix = policy::Prefix::parse(line()).value(); }
  void operator()(policy::Rule& rule) {
    const auto kind = static_cast<policy::RuleKind>(number());
    const std::string secret = line().substr(1);
    rule = secret.empty() ? policy::Rule::parse(line(), kind)
                          : policy::Rule::parse_for_secret(line(), secret);
    rule.kind = kind;
  }
  void operator()(sys::Fd& fd) { fd.reset(number()); }
  template <typename Item>
  void operator()(std::vector<Item>& items) {
    items.resize(number());
    for (Item& item : items) (*this)(item);
  }

  std::vector<std::string_view> lines;
  std::size_t next = 0;
};

}  // namespace

std::string GatewayHandover::pack() {
  Packer packer;
  for_each_field(*this, packer);
  return packer.text;
}

GatewayHandover GatewayHandover::unpack(std::string_view text) {
  GatewayHandover handover;
  Unpacker unpacker{sys::split(text, '\n')};
  for_each_field(handover, unpacker);
  return handover;
}

}  // namespace cordon::supervisor
