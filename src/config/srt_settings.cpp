#include "cordon/config/srt_settings.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "cordon/carry/settings.hpp"
#include "cordon/policy/variable_name.hpp"
#include "srt_files.hpp"
#include "srt_secrets.hpp"

namespace cordon::config {
namespace {

using policy::Rule;
using policy::RuleKind;
using Type = JsonValue::Type;

/// Protections of srt's that cordon lacks, such as a proxy of the user's that does the filtering.
void refuse_unsupported(const JsonValue& object, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    const JsonValue* value = object.find(key);
    if (value == nullptr || (value->type() == Type::kBoolean && !value->boolean())) continue;
    value->fail(
        "cordon can't honour this key, and won't drop it silently; remove it to go without");
  }
}

/// In srt, no port means any port.
std::string with_ports(const std::string& entry) {
  if (entry.starts_with('[')) return entry.ends_with(']') ? entry + ":*" : entry;
  const auto colons = std::ranges::count(entry, ':');
  if (colons == 0) return entry + ":*";
  if (colons == 1) return entry;
  const std::size_t slash = std::min(entry.find('/'), entry.size());
  return "[" + entry.substr(0, slash) + "]" + entry.substr(slash) + ":*";
}

bool is_loopback(std::string_view rule) {
  if (rule.starts_with("*.")) rule.remove_prefix(2);
  const auto host = policy::parse_host(rule.substr(0, rule.rfind(':')));
  return host && std::visit([](const auto& known) { return known.is_loopback(); }, *host);
}

class SrtReader {
 public:
  explicit SrtReader(const Surroundings& here) : here_(here) {}

  Layer read(const JsonValue& settings, const std::string& workspace) {
    // The keys from ignoreViolations on are ignored: they concern srt's own helpers or other
    // systems.
    settings.allow_keys({"network", "filesystem", "credentials", "enableWeakerNestedSandbox", "git",
                         "$schema", "ignoreViolations", "enableWeakerNetworkIsolation",
                         "allowAppleEvents", "ripgrep", "mandatoryDenySearchDepth", "allowPty",
                         "seccomp", "bwrapPath", "socatPath", "javaAgentJarPath", "windows"});
    layer_.mode = {policy::NetworkMode::kAllowlist, settings.origin()};
    read_network(settings.object_at("network"));
    stricter_ += read_srt_secrets(settings, workspace, here_.home, layer_);
    read_environment(settings);
    read_srt_files(settings, workspace, here_.home, layer_);
    note_if_true(settings, "enableWeakerNestedSandbox", "");
    note_if_true(settings.object_at("filesystem"), "disabled", " (add --rw PATH)");
    if (settings.find("git") != nullptr) stricter_ += "; git.safeDirectories is ignored";
    layer_.notes.push_back("stricter than srt with " + settings.file() + ": " + stricter_);
    return std::move(layer_);
  }

 private:
  void read_network(const JsonValue& network) {
    refuse_unsupported(network, {"mitmProxy", "refuseOpaqueTunnels", "filterRequest",
                                 "httpProxyPort", "socksProxyPort"});
    network.allow_keys({"allowedDomains", "deniedDomains", "deniedResolvedAddresses", "parentProxy",
                        "allowAllUnixSockets", "deniedDomainReasons", "strictAllowlist",
                        "allowUnixSockets", "allowLocalBinding", "allowMachLookup",
                        "refuseOpaqueTunnels", "tlsTerminate"});
    add_rules(network.items_at("allowedDomains"), RuleKind::kAllowLan);
    add_rules(network.items_at("deniedDomains"), RuleKind::kDeny);
    add_rules(network.items_at("deniedResolvedAddresses"), RuleKind::kDeny);
    read_parent_proxy(network.object_at("parentProxy"));
    note_if_true(network, "allowAllUnixSockets", " (add --allow-socket PATH)");
  }

  void add_rules(std::span<const JsonValue> list, RuleKind kind) {
    for (const JsonValue& entry : list) {
      const std::string text = with_ports(entry.string());
      if (kind == RuleKind::kAllowLan && is_loopback(text)) {
        stricter_ +=
            "; " + entry.string() + " is the sandbox's own (add --allow-private localhost:PORT)";
      } else {
        layer_.rules.push_back(entry.placed([&] { return Rule::parse(text, kind); }));
        layer_.rules.back().origin = entry.origin();
      }
    }
  }

  void read_parent_proxy(const JsonValue& proxy) {
    proxy.allow_keys({"http", "https", "noProxy"});
    const JsonValue* http = proxy.find("http");
    const JsonValue* https = proxy.find("https");
    if (http != nullptr && https != nullptr && http->string() != https->string()) {
      proxy.fail(
          "cordon takes one proxy from a file; for two, set http_proxy and https_proxy instead");
    }
    if (const JsonValue* url = https != nullptr ? https : http)
      layer_.upstream = {url->string(), url->origin()};
    if (proxy.find("noProxy") != nullptr) {
      stricter_ +=
          "; parentProxy.noProxy is ignored (set http_proxy, https_proxy and no_proxy instead)";
    }
  }

  /// srt passes every variable that `credentials` doesn't withhold.
  void read_environment(const JsonValue& settings) {
    const std::set<std::string> withheld = read_credentials(settings.object_at("credentials"));
    if (withheld.empty()) {
      layer_.pass_all = {true, settings.origin()};
      return;
    }
    for (const std::string& name : withheld) {
      if (carry::is_carried(name, here_.environment))
        layer_.set.insert_or_assign(name, Variable{{"", settings.origin()}});
    }
    for (const auto& [name, value] : here_.environment) {
      if (!withheld.contains(name) && !name.ends_with('*') &&
          !policy::is_proxy_variable(here_.defaults, name)) {
        layer_.pass.push_back({name, settings.origin()});
      }
    }
  }

  /// Returns the variables to withhold.
  std::set<std::string> read_credentials(const JsonValue& credentials) const {
    refuse_unsupported(credentials, {"awsPairs", "sigv4"});
    credentials.allow_keys({"files", "envVars", "allowPlaintextInject"});
    std::set<std::string> withheld;
    for (const JsonValue& entry : credentials.items_at("envVars")) {
      if (entry.at("mode").string() == "deny") withheld.insert(withholdable(entry.at("name")));
    }
    return withheld;
  }

  const std::string& withholdable(const JsonValue& name) const {
    if (policy::always_passes(here_.defaults, name.string())) {
      name.fail("cordon always passes " + name.string() + "; unset it before you start cordon");
    }
    return name.string();
  }

  void note_if_true(const JsonValue& object, const std::string& key, const std::string& mend) {
    if (object.is_true(key)) stricter_ += "; " + key + " is ignored" + mend;
  }

  const Surroundings& here_;
  Layer layer_;
  std::string stricter_ = "/tmp and /run are private, and ~/.ssh and its like hidden, unless named";
};

}  // namespace

Layer read_srt_settings(const JsonValue& settings, const std::string& workspace,
                        const Surroundings& surroundings) {
  return SrtReader(surroundings).read(settings, workspace);
}

}  // namespace cordon::config
