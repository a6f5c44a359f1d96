#include "cordon/policy/environment.hpp"

#include <algorithm>

#include "cordon/policy/variable_name.hpp"

namespace cordon::policy {
namespace {

bool is_listed(const EnvPolicy& env, std::string_view name) {
  return std::ranges::any_of(env.pass,
                             [&](std::string_view pattern) { return covers_name(pattern, name); });
}

void offer_proxies(const NetworkPolicy& network, Environment& environment) {
  const std::string gateway = LinkAddresses::within(network.synthetic_range).gateway.text() + ':';
  const std::string http = "http://" + gateway + std::to_string(LinkAddresses::kHttpProxyPort);
  const std::string socks = "socks5h://" + gateway + std::to_string(LinkAddresses::kSocksProxyPort);
  for (const char* name : {"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"}) {
    environment[name] = http;
  }
  for (const char* name : {"all_proxy", "ALL_PROXY"}) environment[name] = socks;
  // Other spellings of IPv6 addresses crash httpx.
  for (const char* name : {"no_proxy", "NO_PROXY"}) environment[name] = "localhost,127.0.0.1,::1";
}

}  // namespace

Environment parse_environment(const char* const* entries) {
  Environment environment;
  for (; entries != nullptr && *entries != nullptr; ++entries) {
    const std::string_view text = *entries;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return environment;
}

Environment command_environment(const Policy& policy, const Defaults& defaults,
                                const Environment& caller, const Environment& own) {
  Environment result = {{"PATH", "/usr/local/bin:/usr/bin:/bin"}};
  for (const auto& [name, value] : caller) {
    // The caller's proxy can't be reached from inside, and its URL may hold a password.
    if (policy.network.mode != NetworkMode::kHost && is_proxy_variable(defaults, name)) continue;
    if (is_listed(policy.env, name) || always_passes(defaults, name)) {
      result[name] = value;
    } else if (policy.env.pass_all) {
      // The caller's temporary directory isn't in view.
      result[name] = name == "TMPDIR" ? "/tmp" : value;
    }
  }
  for (const auto& [name, value] : own) result[name] = value;
  if (policy.network.proxy_env) offer_proxies(policy.network, result);
  for (const auto& [name, value] : policy.env.set) result[name] = value;
  return result;
}

}  // namespace cordon::policy
