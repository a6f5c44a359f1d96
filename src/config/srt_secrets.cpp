#include "srt_secrets.hpp"

#include <algorithm>

#include "cordon/config/paths.hpp"
#include "cordon/config/secrets.hpp"

namespace cordon::config {
namespace {

using policy::PortRange;
using policy::Rule;
using policy::RuleKind;
using policy::Scheme;

/// In srt, as in a deny rule, no port means any port.
Rule pattern_of(const JsonValue& entry) {
  const std::string& text = entry.string();
  Rule rule = entry.placed([&] { return Rule::parse(text, RuleKind::kDeny); });
  rule.kind = RuleKind::kAllowLan;
  return rule;
}

class MaskReader {
 public:
  MaskReader(const JsonValue& settings, Layer& layer)
      : terminates_(settings.object_at("network").find("tlsTerminate") != nullptr),
        plain_too_(settings.object_at("credentials").is_true("allowPlaintextInject")),
        layer_(layer) {
    const JsonValue& tls = settings.object_at("network").object_at("tlsTerminate");
    tls.allow_keys({"caCertPath", "caKeyPath", "excludeDomains", "extraCaCertPaths", "maxTunnels",
                    "handshakeTimeoutMs"});
    for (const JsonValue& entry : tls.items_at("excludeDomains")) {
      excluded_.push_back(pattern_of(entry));
    }
    std::ranges::copy_if(layer.rules, std::back_inserter(allowed_), &Rule::grants);
  }

  void add(const JsonValue& entry, policy::Secret secret) {
    for (const char* key : {"extract", "decode", "maskClaims"}) {
      if (const JsonValue* part = entry.find(key)) {
        part->fail(R"(cordon masks only whole values; remove this key, or use the mode "deny")");
      }
    }
    if (!terminates_ && !plain_too_) {
      entry.at("mode").fail("as in srt, masking needs network.tlsTerminate; add it");
    }
    const std::size_t before = layer_.rules.size();
    for (const Rule& host : hosts_of(entry)) {
      if (terminates_ && !is_excluded(host, entry))
        bind(host, Scheme::kHttps, 443, secret.name, entry);
      if (plain_too_) bind(host, Scheme::kHttp, 80, secret.name, entry);
    }
    if (layer_.rules.size() == before) {
      entry.fail(R"(no allowed host may get this credential; allow one, or use the mode "deny")");
    }
    secret.optional = true;
    secret.origin = entry.origin();
    layer_.secrets.push_back(std::move(secret));
  }

 private:
  /// injectHosts only narrows allowedDomains, while a secret's rule allows what it names.
  std::vector<Rule> hosts_of(const JsonValue& entry) const {
    if (entry.find("injectHosts") == nullptr) return allowed_;
    std::vector<Rule> hosts;
    for (const JsonValue& item : entry.at("injectHosts").items()) {
      const Rule wanted = pattern_of(item);
      for (const Rule& allowed : allowed_) {
        Rule both = wanted;
        if (wanted.ports.front() == PortRange{}) both.ports = allowed.ports;
        if (!allowed.covers(both)) both.host = allowed.host;
        if (allowed.covers(both) && wanted.covers(both)) hosts.push_back(both);
      }
    }
    return hosts;
  }

  bool is_excluded(Rule host, const JsonValue& entry) const {
    if (host.ports.front() == PortRange{}) host.ports = {{443, 443}};
    const auto covers = [&](const Rule& excluded) { return excluded.covers(host); };
    if (std::ranges::any_of(excluded_, covers)) return true;
    for (Rule excluded : excluded_) {
      if (excluded.ports.front() == PortRange{}) excluded.ports = host.ports;
      if (!host.covers(excluded)) continue;
      entry.fail("cordon can't leave " + excluded.text() + " out of " + host.text() +
                 "; list the hosts of this credential in injectHosts");
    }
    return false;
  }

  /// Decrypting every port would stop ssh and its like.
  void bind(Rule rule, Scheme scheme, std::uint16_t usual_port, const std::string& name,
            const JsonValue& entry) {
    if (rule.ports.front() == PortRange{}) rule.ports = {{usual_port, usual_port}};
    rule.kind = RuleKind::kAllow;
    rule.scheme = scheme;
    rule.secret = name;
    rule.origin = entry.origin();
    layer_.rules.push_back(std::move(rule));
  }

  bool terminates_;
  bool plain_too_;
  Layer& layer_;
  std::vector<Rule> allowed_;
  std::vector<Rule> excluded_;
};

bool is_masked(const JsonValue& entry) {
  const JsonValue& mode = entry.at("mode");
  if (mode.string() != "mask" && mode.string() != "deny") mode.fail(R"(write "deny" or "mask")");
  return mode.string() == "mask";
}

}  // namespace

std::string read_srt_secrets(const JsonValue& settings, const std::string& workspace,
                             const std::string& home, Layer& layer) {
  const JsonValue& credentials = settings.object_at("credentials");
  MaskReader reader(settings, layer);
  for (const JsonValue& entry : credentials.items_at("envVars")) {
    if (!is_masked(entry)) continue;
    const JsonValue& name = entry.at("name");
    if (!is_secret_name(name.string())) name.fail("is not a variable's name");
    reader.add(entry, {.name = name.string()});
  }
  std::size_t files = 0;
  for (const JsonValue& entry : credentials.items_at("files")) {
    if (!is_masked(entry)) continue;
    reader.add(entry, {.name = "SRT_FILE_" + std::to_string(++files),
                       .file = absolute_path(entry.at("path").string(), workspace, home),
                       .stands_in_file = true});
  }

  std::string stricter;
  if (!layer.secrets.empty()) {
    stricter +=
        "; a masked credential is swapped only on the usual port, and only in Authorization and "
        "its "
        "like (add --secret-header NAME=FIELD)";
  }
  const JsonValue& tls = settings.object_at("network").object_at("tlsTerminate");
  if (tls.find("caCertPath") != nullptr)
    stricter += "; caCertPath is ignored: each run has its own";
  if (tls.find("extraCaCertPaths") != nullptr) {
    stricter += "; extraCaCertPaths is ignored (name those roots in SSL_CERT_FILE)";
  }
  return stricter;
}

}  // namespace cordon::config
