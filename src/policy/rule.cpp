#include "cordon/policy/rule.hpp"

#include <algorithm>

#include "cordon/policy/request.hpp"
#include "cordon/policy/text.hpp"
#include "request_path.hpp"

namespace cordon::policy {
namespace {

bool is_below(const HostName& name, const HostName& parent) {
  return name.text().ends_with("." + parent.text());
}

bool covers_host(const Rule& rule, const Rule& other) {
  if (std::holds_alternative<AnyHost>(rule.host)) return true;
  // A wide block that happens to hold 127.0.0.1 doesn't open this machine's loopback.
  if (rule.grants() && other.is_loopback() && !rule.is_loopback()) return false;

  if (const std::vector<Prefix> wanted = other.blocks(); !wanted.empty()) {
    const std::vector<Prefix> held = rule.blocks();
    return std::ranges::all_of(wanted, [&](const Prefix& inner) {
      return std::ranges::any_of(held, [&](const Prefix& outer) { return outer.contains(inner); });
    });
  }
  if (rule.host == other.host) return true;
  const auto* wildcard = std::get_if<Subdomains>(&rule.host);
  if (wildcard == nullptr) return false;
  if (const auto* name = std::get_if<HostName>(&other.host)) return is_below(*name, wildcard->of);
  const auto* narrower = std::get_if<Subdomains>(&other.host);
  return narrower != nullptr && is_below(narrower->of, wildcard->of);
}

bool covers_ports(const Rule& rule, const Rule& other) {
  return std::ranges::all_of(other.ports, [&](PortRange inner) {
    return std::ranges::any_of(rule.ports, [&](PortRange outer) {
      return outer.contains(inner.first) && outer.contains(inner.last);
    });
  });
}

std::string pattern_text(const HostPattern& host) {
  if (const auto* name = std::get_if<HostName>(&host)) return name->text();
  if (const auto* wildcard = std::get_if<Subdomains>(&host)) return "*." + wildcard->of.text();
  const auto* block = std::get_if<Prefix>(&host);
  if (block == nullptr) return "*";
  return block->base.is_v4() ? block->text() : "[" + block->text() + "]";
}

std::string ports_text(const Rule& rule) {
  // Only the default, 80 and 443, is more than one range.
  if (rule.ports.size() != 1) return "";
  const PortRange range = rule.ports.front();
  if (range == PortRange{}) return rule.grants() ? ":*" : "";
  const std::string first = ":" + std::to_string(range.first);
  return range.first == range.last ? first : first + "-" + std::to_string(range.last);
}

bool covers_requests(const Rule& rule, const Rule& other) {
  if (!rule.narrows()) return true;
  if (!other.narrows() || (rule.scheme == Scheme::kHttp) != (other.scheme == Scheme::kHttp)) {
    return false;
  }
  if (rule.scheme == Scheme::kGit) {
    // As the * of `other` is matched only by a *, this holds for every branch that `other` takes.
    return other.scheme == Scheme::kGit && rule.path == other.path &&
           (other.branches.empty() || matches_branch(rule.branches, other.branches));
  }
  const auto holds = [&](const std::string& path) {
    return rule.path.empty() || is_under(path, rule.path);
  };
  if (other.scheme == Scheme::kGit) {
    return holds(other.path + "/") && holds(other.path + ".git/") && rule.has_method("GET") &&
           rule.has_method("POST") && (other.branches.empty() || rule.has_method("PUT"));
  }
  const auto listed = [&](const std::string& method) { return rule.has_method(method); };
  return holds(other.path) && (other.methods.empty() ? rule.methods.empty()
                                                     : std::ranges::all_of(other.methods, listed));
}

}  // namespace

bool is_method(std::string_view word) {
  const auto fits = [](char c) { return (c >= 'A' && c <= 'Z') || c == '-'; };
  return !word.empty() && word.size() <= 32 && std::ranges::all_of(word, fits) &&
         word.front() != '-' && word != "CONNECT";
}

bool Rule::has_method(std::string_view method) const {
  const auto lists = [&](std::string_view word) {
    return std::ranges::find(methods, word) != methods.end();
  };
  return methods.empty() || lists(method) || (method == "HEAD" && lists("GET"));
}

std::string_view flag_of(RuleKind kind) {
  switch (kind) {
    case RuleKind::kAllow:
      return "--allow";
    case RuleKind::kAllowLan:
      return "--srt-settings";
    case RuleKind::kAllowPrivate:
      return "--allow-private";
    case RuleKind::kDeny:
      return "--deny";
    case RuleKind::kUpstreamResolves:
      return "--upstream-resolves";
  }
  return {};
}

bool Rule::is_loopback() const {
  if (const auto* name = std::get_if<HostName>(&host)) return name->is_loopback();
  if (const auto* wildcard = std::get_if<Subdomains>(&host)) return wildcard->of.is_loopback();
  const auto* block = std::get_if<Prefix>(&host);
  return block != nullptr && block->base.is_loopback();
}

std::vector<Prefix> Rule::blocks() const {
  if (const auto* block = std::get_if<Prefix>(&host)) return {*block};
  if (!is_loopback()) return {};
  return {Prefix::parse("127.0.0.1").value(), Prefix::parse("::1").value()};
}

bool Rule::matches(const Destination& destination) const {
  Rule exact{.ports = {{destination.port, destination.port}}};
  if (const auto* name = std::get_if<HostName>(&destination.host)) {
    exact.host = *name;
  } else {
    exact.host = Prefix::of(std::get<Address>(destination.host));
  }
  return covers_ports(*this, exact) && covers_host(*this, exact);
}

bool Rule::covers(const Rule& other) const {
  return covers_requests(*this, other) && covers_ports(*this, other) && covers_host(*this, other);
}

std::string Rule::text() const {
  if (!narrows()) return pattern_text(host) + ports_text(*this);
  std::string text;
  for (const std::string& method : methods) text += method + '|';
  if (!text.empty()) text.back() = ' ';
  text += scheme == Scheme::kHttp  ? "http://"
          : scheme == Scheme::kGit ? "git+https://"
                                   : "https://";
  text += pattern_text(host);
  // http:// rules have always been printed with their port.
  if (scheme == Scheme::kHttp || ports.front() != PortRange{443, 443}) text += ports_text(*this);
  text += path.empty() ? "/" : path;
  return branches.empty() ? text : text + '#' + branches;
}

std::string Rule::flag() const {
  std::string value = secret.empty() ? text() : secret + '@' + text();
  // No rule holds a quote.
  if (value.find_first_of(" |*?[#") != std::string::npos) value = "'" + value + "'";
  return std::string(secret.empty() ? flag_of(kind) : "--secret") + ' ' + value;
}

}  // namespace cordon::policy
