#include <arpa/inet.h>

#include <algorithm>
#include <filesystem>

#include "cordon/policy/judge.hpp"
#include "cordon/policy/limits.hpp"
#include "policy/guard.hpp"
#include "targets.hpp"

namespace cordon::fuzz {
namespace {

using namespace policy;

/// A destination that the rule matches, where one is easily had.
std::optional<Destination> example_of(const Rule& rule) {
  const std::uint16_t port = rule.ports.back().last;
  if (const auto* name = std::get_if<HostName>(&rule.host)) return Destination{*name, port};
  if (const auto* block = std::get_if<Prefix>(&rule.host)) return Destination{block->base, port};
  const auto* wildcard = std::get_if<Subdomains>(&rule.host);
  return Destination::parse(wildcard != nullptr ? "a." + wildcard->of.text() : "a.test", port);
}

void check_rule(const Rule& rule) {
  const Rule again = Rule::parse(rule.text(), rule.kind);
  require(again.host == rule.host && again.ports == rule.ports && again.path == rule.path &&
              again.scheme == rule.scheme && again.methods == rule.methods &&
              again.branches == rule.branches,
          "a rule's text parses to the same rule");
  require(rule.covers(again), "a rule covers itself");

  const auto example = example_of(rule);
  const auto judge = accepted([&] { return Judge({.rules = {rule}}); });
  if (!example || !judge) return;
  require(rule.matches(*example), "a rule matches its own host and port");
  const Decision decision = judge->decide(*example);
  require(rule.grants() || !decision.allowed(), "only an allow allows");
  require(rule.kind != RuleKind::kDeny || judge->denies(*example), "a deny denies");
  if (const auto* address = std::get_if<Address>(&example->host); address && decision.allowed()) {
    const Scope furthest = rule.kind == RuleKind::kAllow ? Scope::kPublic : Scope::kLoopback;
    require(scope_of(*address) <= furthest, "no rule gets past the guard");
  }
  require(!decision.allowed() || rule.is_loopback() || !judge->steering().empty(),
          "what is allowed is steered");
}

/// The path as a careless origin would read it: decoded again and again, then normalised.
std::string worst_reading(std::string path) {
  for (std::size_t at = path.size(); at-- > 0;) {
    const auto is_hex = [&](std::size_t i) {
      return i < path.size() && std::isxdigit(static_cast<unsigned char>(path[i])) != 0;
    };
    while (path[at] == '%' && is_hex(at + 1) && is_hex(at + 2)) {
      path.replace(at, 3, 1, static_cast<char>(std::stoi(path.substr(at + 1, 2), nullptr, 16)));
    }
  }
  std::ranges::replace(path, '\\', '/');
  for (std::size_t at = 0; (at = path.find(';', at)) != std::string::npos;) {
    path.erase(at, path.find('/', at) - at);
  }
  return std::filesystem::path(path).lexically_normal();
}

}  // namespace

void rule(std::string_view input) {
  for (const RuleKind kind : {RuleKind::kAllow, RuleKind::kAllowLan, RuleKind::kAllowPrivate,
                              RuleKind::kDeny, RuleKind::kUpstreamResolves}) {
    const auto rules = accepted([&] { return Rule::parse_list(input, kind); });
    if (rules) std::ranges::for_each(*rules, check_rule);
  }
}

void host(std::string_view input) {
  if (const auto name = HostName::parse(input)) {
    const std::string& text = name->text();
    require(text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos,
            "a name is plain lower-case text");
    in_addr number{};
    require(inet_aton(text.c_str(), &number) == 0, "the resolver reads no name as a number");
    require(HostName::parse(text + ".") == name, "a final dot makes no difference");
  }
  if (const auto parsed = parse_host(input)) {
    require(parse_host(host_text(*parsed)) == parsed, "a host has one spelling");
  }
  if (const auto destination = Destination::parse(input, 80)) {
    require(Destination::parse(destination->text()) == destination, "so has a destination");
  }
  if (const auto prefix = Prefix::parse(input)) {
    require(Prefix::parse(prefix->text()) == prefix && prefix->contains(prefix->base),
            "so has a block");
  }
}

void value(std::string_view input) {
  if (const auto size = accepted([&] { return parse_size(input); })) {
    require(parse_size(size_text(*size)) == size, "a size's text parses to the same");
    require(size != 0U || input.find_first_of("123456789") == std::string_view::npos,
            "only zero lifts a limit");
  }
  if (const auto cpus = accepted([&] { return parse_cpus(input); })) {
    require(parse_cpus(cpus_text(*cpus)) == cpus, "so does a number of CPUs");
  }
  if (const auto time = accepted([&] { return parse_duration(input); })) {
    require(time->count() >= 0 && parse_duration(duration_text(*time)) == time, "so does a time");
  }
  accepted([&] { return parse_pids(input); });
  if (const auto publication = accepted([&] { return Publication::parse(input); })) {
    require(Publication::parse(publication->text()) == publication, "so does a publication");
  }
  if (const std::string prefixes[] = {"/files/"}; path_allowed(prefixes, input)) {
    require(worst_reading(std::string(input.substr(0, input.find('?')))).starts_with(prefixes[0]),
            "an allowed path stays under its prefix");
  }
}

void request(std::string_view input) {
  const std::size_t space = std::min(input.find(' '), input.size());
  const Request asked{true, input.substr(0, space),
                      input.substr(std::min(space + 1, input.size()))};
  const auto covers = [&](const std::string& text) {
    return check_request(Rule::parse(text, RuleKind::kAllow), asked) == Reason::kListed;
  };
  const std::string path =
      worst_reading(std::string(asked.target.substr(0, asked.target.find('?'))));
  if (covers("GET https://a.test/files/")) {
    require(path.starts_with("/files/"), "an allowed path stays under its prefix");
    require(asked.method == "GET" || asked.method == "HEAD", "its method is listed");
  }
  if (covers("git+https://a.test/app")) {
    require(path.starts_with("/app/") || path.starts_with("/app.git/"), "so does a repository's");
    require(!is_push(asked) && asked.method != "PUT", "a rule for fetching writes nothing");
  }
  if (!asked.target.starts_with('/')) return;
  if (const auto rule = rule_for(Destination::parse("a.test:443").value(), asked)) {
    require(covers(rule->text()), "the rule that a refusal suggests covers the request");
  }
}

}  // namespace cordon::fuzz
