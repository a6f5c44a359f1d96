#include <algorithm>
#include <utility>

#include "cordon/policy/invalid.hpp"
#include "cordon/policy/rule.hpp"
#include "cordon/policy/rule_list.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/policy/value_mask.hpp"
#include "guard.hpp"
#include "request_path.hpp"

namespace cordon::policy {
namespace {

constexpr std::size_t kLongestRule = 1024;
constexpr auto kNone = std::string_view::npos;
constexpr PortRange kHttp{80, 80};
constexpr PortRange kHttps{443, 443};

struct Parts {
  std::string_view methods;
  std::string scheme;
  std::string host;
  std::optional<std::string_view> ports;
  std::string_view path;
};

// "2001:db8::1:443" is one address, but whoever wrote it may well have meant a port.
void refuse_if_port_like(std::string_view bare_v6) {
  const std::size_t colon = bare_v6.rfind(':');
  const std::string address(bare_v6.substr(0, colon));
  if (!Address::parse(address) || !parse_port(bare_v6.substr(colon + 1))) return;
  throw Invalid("it is unclear whether it ends in a port; write [" + address + "]" +
                std::string(bare_v6.substr(colon)) + " or [" + std::string(bare_v6) + "]");
}

void split_authority(std::string_view text, Parts& parts) {
  std::size_t colon = text.find(':');
  if (text.starts_with('[')) {
    colon = text.find(':', text.find(']'));
  } else if (colon != text.rfind(':')) {
    refuse_if_port_like(text);
    // Without brackets, only a prefix length shows where an IPv6 address ends.
    colon = text.find(':', text.find('/'));
  }
  parts.host = text.substr(0, colon);
  if (colon != kNone) parts.ports = text.substr(colon + 1);
}

Parts split(std::string_view text) {
  Parts parts;
  if (std::size_t end = text.find("://"); end != kNone) {
    if (const std::size_t space = text.find_last_of(" \t", end); space != kNone) {
      parts.methods = trimmed(text.substr(0, space));
      text.remove_prefix(space + 1);
      end -= space + 1;
    }
    parts.scheme = lower_case(text.substr(0, end));
    if (parts.scheme != "http" && parts.scheme != "https" && parts.scheme != "git+https") {
      throw Invalid("only http://, https:// and git+https:// are understood; write HOST:PORT");
    }
    text.remove_prefix(end + 3);
    const std::size_t path = std::min(text.find_first_of("/?#"), text.size());
    if (text.substr(path) != "/") parts.path = text.substr(path);
    text = text.substr(0, path);
  } else if (text.ends_with('/')) {
    text.remove_suffix(1);
  }
  split_authority(text, parts);
  return parts;
}

// Both "[2001:db8::/32]" and "[2001:db8::]/32" are in use.
std::string without_brackets(std::string host) {
  const std::size_t close = host.find(']');
  if (host.starts_with('[') && close != kNone && has(host, ':') &&
      (close + 1 == host.size() || host[close + 1] == '/')) {
    host.erase(close, 1).erase(0, 1);
  }
  return host;
}

std::string why_no_host(std::string_view host) {
  if (host.empty()) return "it names no host; write one, as in example.com:443";
  if (const std::size_t slash = host.find('/'); slash != kNone) {
    const auto base = Address::parse(host.substr(0, slash));
    const auto length = whole_number<std::uint8_t>(host.substr(slash + 1));
    if (!base || !length) return "a path needs its scheme; write https://HOST/PATH/, or HOST alone";
    if (*length > Prefix::of(*base).length) return "the prefix is longer than the address";
    return "the address has bits past the prefix length; write " +
           Prefix::around(*base, *length).text();
  }
  if (host.starts_with('.')) return "for subdomains write *" + std::string(host);
  if (has(host, '*')) return "* stands only for whole leading labels, as in *.example.com";
  if (has(host, ' ') && is_method(host.substr(0, host.find_first_of(" |")))) {
    return "a method needs its scheme; write 'GET https://HOST/'";
  }
  if (has(host, ' ')) return "it holds a space; separate rules with commas";
  if (has(host, '[') || has(host, ':')) {
    return "write an IPv6 address as in [2001:db8::1]:443, and anything else without brackets";
  }
  if (is_digit(host.front()) && parse_port(host)) {
    return "a port needs its host; write HOST:" + std::string(host);
  }
  return "it is neither a host name nor an address; write it as in example.com or 192.0.2.7";
}

HostPattern parse_pattern(const std::string& written) {
  if (written == "*") return AnyHost{};
  const bool wildcard = written.starts_with("*.");
  if (auto name = HostName::parse(ascii_spelling(written.substr(wildcard ? 2 : 0)))) {
    if (wildcard) return Subdomains{std::move(*name)};
    return std::move(*name);
  }
  const std::string bare = without_brackets(written);
  if (const auto block = Prefix::parse(bare)) return *block;
  throw Invalid(why_no_host(bare));
}

PortRange parse_ports(std::string_view text) {
  if (text == "*") return {};
  if (has(text, '/')) throw Invalid("a path needs its scheme; write https://HOST:PORT/PATH/");
  const std::size_t dash = text.find('-');
  const auto first = parse_port(text.substr(0, dash));
  const auto last = dash == kNone ? first : parse_port(text.substr(dash + 1));
  if (!first || !last || *first == 0 || *first > *last) {
    throw Invalid("the port must be a number from 1 to 65535, a range such as 8000-8100, or *");
  }
  return {*first, *last};
}

std::vector<PortRange> ports_of(const Parts& parts, const Rule& rule) {
  if (parts.ports) return {parse_ports(*parts.ports)};
  if (!rule.grants()) return {PortRange{}};
  if (parts.scheme.empty() && rule.secret.empty()) return {kHttp, kHttps};
  return {parts.scheme == "http" ? kHttp : kHttps};
}

std::vector<std::string> parse_methods(std::string_view text) {
  std::vector<std::string> methods;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find('|', start), text.size());
    methods.push_back(upper_case(trimmed(text.substr(start, end - start))));
    if (!is_method(methods.back())) {
      throw Invalid("write methods as in 'GET|POST https://HOST/', and commas between rules");
    }
    start = end + 1;
  }
  std::ranges::sort(methods);
  methods.erase(std::ranges::unique(methods).begin(), methods.end());
  return methods;
}

/// Takes the branches off `path`, and what doesn't belong to the repository's name.
void read_repository(std::string_view& path, Rule& rule) {
  if (const std::size_t mark = path.find('#'); mark != kNone) {
    rule.branches = path.substr(mark + 1);
    path = path.substr(0, mark);
    if (rule.branches.starts_with("refs/heads/")) rule.branches.erase(0, 11);
    if (rule.branches.starts_with("refs/")) throw Invalid("only branches can be pushed");
    if (!is_branch_pattern(rule.branches)) {
      throw Invalid("after # comes a branch, in which * stands for any text, as in #agent/*");
    }
  }
  while (path.ends_with('/') || path.ends_with(".git"))
    path.remove_suffix(path.back() == '/' ? 1 : 4);
  if (path.empty() || has(path, '*')) {
    throw Invalid("name one repository, as in git+https://example.com/acme/app");
  }
}

/// Sets what the rule asks of each request.
void narrow(const Parts& parts, Rule& rule) {
  const bool git = parts.scheme == "git+https";
  if (parts.path.empty() && parts.methods.empty() && !git && rule.secret.empty()) return;
  const std::string mend = "; write " + rule.text() + " for the whole host";
  const std::string what = parts.methods.empty() ? "a path" : "a method";
  if (rule.kind == RuleKind::kDeny) {
    throw Invalid(what + " can't be denied, since an origin has many spellings for it" + mend);
  }
  if (!rule.grants()) throw Invalid(what + " has no bearing on a look-up" + mend);

  rule.scheme = git ? Scheme::kGit : parts.scheme == "http" ? Scheme::kHttp : Scheme::kHttps;
  if (git && !parts.methods.empty()) throw Invalid("git+https:// takes no method; leave it out");
  if (!parts.methods.empty()) rule.methods = parse_methods(parts.methods);
  std::string_view path = parts.path;
  if (git) read_repository(path, rule);
  if (has(path, '#') && rule.scheme == Scheme::kHttps) {
    throw Invalid("a path takes no #; for a branch, write git+https://HOST/REPO#BRANCH");
  }
  if (has(path, '*')) throw Invalid("a path is a prefix already; leave out the *");
  if (!path.empty() && !is_plain_prefix(path) && (git || path != kRootAlone)) {
    throw Invalid(
        "a path holds only letters, digits, %XX and /-._~+=:@, with no query and no empty or dot "
        "segment; shorten it to such a prefix");
  }
  rule.path = path;
}

void check_reach(const Rule& rule) {
  if (std::holds_alternative<AnyHost>(rule.host) && rule.kind != RuleKind::kDeny) {
    throw Invalid(rule.grants()
                      ? "only --deny takes * as a host; for any public host use --net public"
                      : "only --deny takes * as a host; name the hosts, as in *.example.com");
  }
  const std::vector<Prefix> blocks = rule.blocks();
  if (blocks.empty() || rule.kind == RuleKind::kDeny) return;
  if (!rule.grants()) throw Invalid("an address needs no look-up; name a host");

  const bool lacks_port = rule.ports.size() != 1 || rule.ports.front() == PortRange{};
  const bool is_secret = !rule.secret.empty();  // It leaves private addresses to another rule.
  if (rule.is_loopback()) {
    if (blocks.front() != Prefix::of(blocks.front().base)) {
      throw Invalid("loopback is led in one address at a time; use --allow-private localhost:PORT");
    }
    if ((rule.kind == RuleKind::kAllowPrivate || is_secret) && !lacks_port) return;
    Rule mended = rule;
    mended.kind = RuleKind::kAllowPrivate;
    if (lacks_port) mended.ports = {{8080, 8080}};
    throw Invalid(std::string("it is this machine's loopback, ") +
                  (lacks_port ? "which needs a port; write one, as in" : "which is private; use") +
                  " " + mended.flag());
  }
  const Scope scope = widest_scope_in(blocks.front());
  if (scope > Scope::kPrivate) {
    throw Invalid(
        "no rule opens link-local, multicast, cloud metadata, tunnelled or unspecified addresses; "
        "remove it");
  }
  if (scope == Scope::kPrivate && rule.kind == RuleKind::kAllow && !is_secret) {
    throw Invalid("the address is not public; use --allow-private " + rule.text());
  }
}

Rule read_rule(std::string_view text, RuleKind kind, std::string secret) {
  if (text.size() > kLongestRule) throw Invalid("it is longer than 1024 bytes");
  const Parts parts = split(text);
  Rule rule{.kind = kind, .host = parse_pattern(parts.host), .secret = std::move(secret)};
  rule.ports = ports_of(parts, rule);
  narrow(parts, rule);
  check_reach(rule);
  return rule;
}

// Where "USER:PASSWORD@" ends, in a pasted URL or an scp-style address.
std::size_t end_of_user(std::string_view text) {
  const std::size_t scheme = text.find("://");
  const std::string_view head = text.substr(0, text.find('/', scheme == kNone ? 0 : scheme + 3));
  // No port has a letter, so this is a password with a slash in it.
  const std::size_t colon = head.rfind(':');
  const bool runs_on = scheme != kNone && colon > scheme && !has(head, '[') &&
                       std::ranges::any_of(head.substr(colon), is_letter);
  return (runs_on && !has(head, '@') ? text : head).rfind('@');
}

/// For a message. A pasted URL may have a key before its host, or in its query.
std::string without_credentials(std::string_view text) {
  const std::size_t at = end_of_user(text);
  std::string shown = at == kNone ? std::string(text) : "..." + std::string(text.substr(at));
  const std::size_t query = shown.find('?');
  if (query != kNone && shown.size() - query > kShortestDistinct)
    shown.replace(query, kNone, "?...");
  return shown;
}

Rule parse_rule(std::string_view text, RuleKind kind, std::string origin, std::string secret) {
  text = trimmed(text);
  try {
    if (end_of_user(text) != kNone)
      throw Invalid("a rule takes no user or password; write HOST or HOST:PORT");
    Rule rule = read_rule(text, kind, std::move(secret));
    rule.origin = std::move(origin);
    return rule;
  } catch (const Invalid& error) {
    const std::string shown = without_credentials(text);
    throw Invalid("invalid rule " + in_quotes(shown) + (origin.empty() ? "" : " in " + origin) +
                  ": " + error.what());
  }
}

}  // namespace

Rule Rule::parse(std::string_view text, RuleKind kind, std::string origin) {
  return parse_rule(text, kind, std::move(origin), "");
}

Rule Rule::parse_for_secret(std::string_view text, std::string name, std::string origin) {
  return parse_rule(text, RuleKind::kAllow, std::move(origin), std::move(name));
}

std::vector<Rule> Rule::parse_list(std::string_view text, RuleKind kind,
                                   const std::string& origin) {
  std::vector<Rule> rules;
  std::string_view before;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    const std::string_view item = trimmed(text.substr(start, end - start));
    check_comma(std::exchange(before, item), item);
    if (!item.empty()) rules.push_back(parse(item, kind, origin));
    start = end + 1;
  }
  // An empty --deny "$LIST" is more likely a mistake than a wish.
  if (rules.empty()) rules.push_back(parse("", kind, origin));
  return rules;
}

}  // namespace cordon::policy
