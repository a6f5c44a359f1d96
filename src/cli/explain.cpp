#include <strings.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "command.hpp"
#include "cordon/io/own_addresses.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/judge.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/message.hpp"

namespace cordon::cli {
namespace {

using policy::Address;
using policy::Destination;
using policy::Invalid;
using policy::Reason;
using Json = nlohmann::ordered_json;

struct Explanation {
  Destination destination;
  std::optional<Address> address;  ///< What it was judged at, if that is known.
  policy::Decision decision;
  bool delegated = false;
  std::string ceiling;  ///< The name of one that refuses the flag which would allow it.
};

struct Target {
  Destination destination;
  bool is_tls = false;
  std::optional<std::string> path;  ///< Of an http URL.
};

bool take_scheme(std::string_view& text, std::string_view scheme) {
  if (text.size() < scheme.size() || strncasecmp(text.data(), scheme.data(), scheme.size()) != 0) {
    return false;
  }
  text.remove_prefix(scheme.size());
  return true;
}

/// HOST:PORT, a HOST (port 443), or an http or https URL.
Target parse_target(std::string_view text) {
  const bool is_tls = take_scheme(text, "https://");
  std::optional<std::string> path;
  const bool is_http = !is_tls && take_scheme(text, "http://");
  if (is_http || is_tls) {
    text = text.substr(0, text.find('#'));
    const std::size_t end = std::min(text.find_first_of("/?"), text.size());
    if (is_http)
      path = (text.substr(end).starts_with('/') ? "" : "/") + std::string(text.substr(end));
    text = text.substr(0, end);
    if (const std::size_t at = text.rfind('@'); at != std::string_view::npos)
      text.remove_prefix(at + 1);
  }
  const std::size_t colon = std::min(text.find(':'), text.size());
  const std::string ascii =
      policy::ascii_spelling(text.substr(0, colon)).append(text.substr(colon));
  auto destination = Destination::parse(ascii, is_http ? 80 : 443);
  if (!destination) {
    throw Invalid("invalid target \"" + std::string(text) +
                  "\": write HOST:PORT or a URL, as in example.com:443 or [2001:db8::1]:443");
  }
  return {std::move(*destination), is_tls, std::move(path)};
}

std::optional<Address> resolves_to_of(const Arguments& arguments) {
  const auto text = arguments.last("--resolves-to");
  if (!text) return std::nullopt;
  if (arguments.operands.empty()) {
    throw Invalid("--resolves-to would have no effect without a target; add HOST:PORT");
  }
  const auto host = policy::parse_host(*text);
  if (!host || !std::holds_alternative<Address>(*host)) {
    throw Invalid("invalid --resolves-to \"" + *text + "\": write one IPv4 or IPv6 address");
  }
  return std::get<Address>(*host);
}

Explanation explain_target(const policy::Judge& judge, std::string_view text,
                           const std::optional<Address>& resolves_to) {
  const Target target = parse_target(text);
  const Destination& destination = target.destination;
  Explanation result{destination, resolves_to, judge.decide(destination),
                     judge.delegates(destination)};
  if (const auto* literal = std::get_if<Address>(&destination.host)) result.address = *literal;

  policy::Decision& decision = result.decision;
  if (decision.allowed() && result.address) {
    io::OwnAddresses machine;
    const std::vector<Address>* own = machine.current();
    if (own == nullptr) sys::fail("list this machine's addresses");
    decision = judge.decide_address(destination, *result.address, *own);
  }
  if (!decision.paths.empty() &&
      (target.is_tls || (target.path && !policy::path_allowed(decision.paths, *target.path)))) {
    decision.reason = policy::Reason::kPathNotListed;
  }
  return result;
}

/// What could still stop a connection that is allowed so far.
std::string remaining_condition(const Explanation& explanation) {
  const policy::Decision& decision = explanation.decision;
  if (explanation.delegated) return "; behind a proxy, the proxy resolves it, unchecked";
  const bool public_only =
      decision.reason == Reason::kPublic ||
      (decision.rule != nullptr && decision.rule->kind == policy::RuleKind::kAllow);
  return public_only && !explanation.address ? ", if it resolves to a public address" : "";
}

std::string verdict_line(const Explanation& explanation) {
  const policy::Decision& decision = explanation.decision;
  std::string line = explanation.destination.text();
  if (explanation.address &&
      std::holds_alternative<policy::HostName>(explanation.destination.host)) {
    line += " at " + explanation.address->text();
  }
  line.append(": ").append(code_of(verdict_of(decision.reason)));
  line.append(" (").append(code_of(decision.reason)).append(")");
  if (decision.rule != nullptr) line += " by " + config::cite(*decision.rule);
  if (decision.allowed()) line += remaining_condition(explanation);
  for (const std::string& path : decision.paths) {
    line += (&path == decision.paths.data() ? "; only plain HTTP under " : " or ") + path;
  }
  const std::string flag = allowing_flag(explanation.destination, decision.reason);
  if (flag.empty()) return line;
  if (explanation.ceiling.empty()) return line + "; allow it with " + flag;
  return line + "; " + flag + " is more than " + explanation.ceiling + " grants";
}

Json verdict_json(const Explanation& explanation) {
  const policy::Decision& decision = explanation.decision;
  Json json = {{"host", policy::host_text(explanation.destination.host)},
               {"port", explanation.destination.port},
               {"verdict", code_of(verdict_of(decision.reason))},
               {"reason", code_of(decision.reason)}};
  if (explanation.address) json["address"] = explanation.address->text();
  if (const policy::Rule* rule = decision.rule) {
    json["rule"] = rule->text();
    json["list"] = config::key_of(rule->kind);
    json["origin"] = rule->origin;
  }
  if (!decision.paths.empty()) json["paths"] = decision.paths;
  if (explanation.delegated) json["delegated"] = true;
  const std::string flag = allowing_flag(explanation.destination, decision.reason);
  if (!flag.empty() && explanation.ceiling.empty()) json["allowWith"] = flag;
  return json;
}

/// By key and value: "network.allow a.test" -> "profile npm".
using Origins = std::map<std::string, std::string>;

Origins origins_in(const policy::Policy& policy) {
  Origins origins;
  for (const policy::Rule& rule : policy.network.rules) {
    origins.emplace("network." + std::string(config::key_of(rule.kind)) + " " + rule.text(),
                    rule.origin);
  }
  const auto add = [&](const std::string& key, const std::vector<policy::PathGrant>& grants) {
    for (const policy::PathGrant& grant : grants)
      origins.emplace(key + " " + grant.path, grant.origin);
  };
  add("filesystem.ro", policy.files.read_only);
  add("filesystem.rw", policy.files.read_write);
  add("filesystem.hide", policy.files.hidden);
  add("filesystem.sockets", policy.files.sockets);
  add("filesystem.devices", policy.files.devices);
  return origins;
}

/// A line for each value: its key, itself, and where it was written.
void list_values(const std::string& key, const Json& json, const Origins& origins,
                 std::string& text) {
  constexpr std::size_t kKeyWidth = 25;
  if (json.is_array()) {
    for (const Json& item : json) {
      list_values(key, item.is_object() ? item.at("path") : item, origins, text);
    }
  } else if (json.is_object()) {
    for (const auto& member : json.items()) {
      list_values((key.empty() ? "" : key + ".") + member.key(), member.value(), origins, text);
    }
  } else if (key != "version") {
    const std::string value = json.is_string() ? json.get<std::string>() : json.dump();
    std::string line =
        key + std::string(kKeyWidth - std::min(key.size(), kKeyWidth) + 1, ' ') + value;
    if (const auto origin = origins.find(key + " " + value); origin != origins.end()) {
      line += "  (" + origin->second + ")";
    }
    text += sys::printable(line) + "\n";
  }
}

int explain(const Arguments& arguments) {
  const config::ResolvedPolicy resolved = policy_sources(arguments).resolve();
  const policy::Judge judge(resolved.policy.network);
  const std::optional<Address> resolves_to = resolves_to_of(arguments);

  std::string text;
  Json json = {{"version", 1}};
  bool all_allowed = true;
  for (const std::string& target : arguments.operands) {
    Explanation one = explain_target(judge, target, resolves_to);
    one.ceiling = resolved.ceiling_against(one.destination, one.decision.reason);
    text += sys::printable(verdict_line(one)) + "\n";
    json["targets"].push_back(verdict_json(one));
    all_allowed = all_allowed && one.decision.allowed();
  }
  if (arguments.operands.empty()) {
    json = config::profile_json(resolved.policy);
    list_values("", json, origins_in(resolved.policy), text);
  }
  for (const std::string& note : resolved.policy.notes) sys::say(note);
  print(arguments.has("--json") ? json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n"
                                : text);
  return all_allowed ? 0 : 1;
}

}  // namespace

Command explain_command() {
  return {
      .name = "explain",
      .operands = "[HOST:PORT...]",
      .summary = "Show the verdict on each destination, or the merged policy",
      .examples =
          "cordon explain --profile npm registry.npmjs.org:443 github.com:22\n"
          "cordon explain --allow db.example.com:5432 --resolves-to 10.0.0.5 db.example.com:5432\n"
          "cordon explain --profile agent --json\n",
      .flags = policy_flags({
          {"--resolves-to", "", "ADDR", "Judge each name as if it resolved to this address",
           "Options"},
          {"--json", "", "", "Print JSON", "Options"},
      }),
      .main = explain,
  };
}

}  // namespace cordon::cli
