#include <type_traits>

#include "cordon/supervisor/gateway_process.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::supervisor {
namespace {

/// The one list of what is handed over, in order, for packing and unpacking alike.
void for_each_field(auto& launch, auto& network, auto& visit) {
  [&](auto&... fields) { (visit(fields), ...); }(
      launch.init, launch.status, launch.control, launch.offer, launch.timed,
      launch.synthetic_range_is_given, network.mode, network.proxy_env, network.ask,
      network.synthetic_range, network.rules);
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
  template <typename Item>
  void operator()(std::vector<Item>& items) {
    items.resize(number());
    for (Item& item : items) (*this)(item);
  }

  std::vector<std::string_view> lines;
  std::size_t next = 0;
};

}  // namespace

std::string GatewayLaunch::pack(const policy::NetworkPolicy& network) const {
  Packer packer;
  for_each_field(*this, network, packer);
  return packer.text;
}

GatewayLaunch GatewayLaunch::unpack(std::string_view text, policy::NetworkPolicy& network) {
  GatewayLaunch launch{};
  Unpacker unpacker{sys::split(text, '\n')};
  for_each_field(launch, network, unpacker);
  return launch;
}

}  // namespace cordon::supervisor
