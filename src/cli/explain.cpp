#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "command.hpp"
#include "cordon/io/own_addresses.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/judge.hpp"
#include "cordon/policy/request_hint.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/message.hpp"
#include "explain_target.hpp"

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
  std::string method;  ///< Of a URL that rules look into.
  std::vector<std::string> secrets;
  std::string flag;     ///< The one that would allow it.
  std::string ceiling;  ///< The name of one that refuses that flag.
  bool asked = false;   ///< Under --ask, a connection would wait for an answer.
};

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

/// Judges the request on a connection that is allowed. Returns the rule that a refused one lacks.
std::optional<policy::Rule> explain_request(const policy::Judge& judge, const Target& target,
                                            const policy::Request& request, Explanation& result) {
  policy::RequestDecision verdict = judge.decide_request(target.destination, request);
  const bool refused_ref = !target.ref.empty() && !verdict.may_push(target.ref, false);
  if (refused_ref) verdict.reason = Reason::kBranchNotListed;
  result.method = target.method;
  if (verdict.rule != nullptr && !result.decision.narrow.empty())
    result.decision.rule = verdict.rule;
  if (verdict.allowed()) {
    for (const policy::Secret* secret : verdict.secrets) result.secrets.push_back(secret->name);
    return std::nullopt;
  }
  result.decision.reason = verdict.reason;
  if (refused_ref) result.decision.rule = verdict.rule;
  return policy::rule_for(target.destination, request, verdict, target.ref);
}

Explanation explain_target(const config::ResolvedPolicy& resolved, const policy::Judge& judge,
                           const Target& target, const std::optional<Address>& resolves_to) {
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
  result.flag = allowing_flag(destination, decision.reason);
  result.ceiling = resolved.ceiling_against(destination, decision.reason);
  result.asked = judge.asks(destination) && result.ceiling.empty();
  const std::optional<policy::Request> request = target.request();
  if (!decision.allowed() || !request || (decision.narrow.empty() && !decision.inspected)) {
    return result;
  }
  if (const auto lacking = explain_request(judge, target, *request, result)) {
    result.flag = lacking->flag();
    result.ceiling = resolved.ceiling_against_live_rule(*lacking);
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

std::string request_limits(const Explanation& explanation) {
  const policy::Decision& decision = explanation.decision;
  const auto is_plain_path = [](const policy::Rule* rule) {
    return rule->scheme == policy::Scheme::kHttp && rule->methods.empty();
  };
  std::string text;
  if (std::ranges::all_of(decision.narrow, is_plain_path)) {
    for (const std::string& path : decision.paths) {
      text += (text.empty() ? "; only plain HTTP under " : " or ") + path;
    }
  } else if (explanation.method.empty()) {
    for (const policy::Rule* rule : decision.narrow) {
      text += (text.empty() ? "; only " : " or ") + rule->text();
    }
  }
  if (!decision.allowed() || !decision.inspected) return text;
  text += "; inspected";
  for (const std::string& name : explanation.secrets) {
    text += (&name == explanation.secrets.data() ? ", with the secret " : " and ") + name;
  }
  return text;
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
  line += request_limits(explanation);
  const std::string& flag = explanation.flag;
  if (flag.empty()) return line;
  if (explanation.asked) line += "; --ask holds it for your answer";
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
    json["list"] = rule->secret.empty() ? config::key_of(rule->kind) : "secrets";
    json["origin"] = rule->origin;
  }
  if (!decision.paths.empty()) json["paths"] = decision.paths;
  if (explanation.delegated) json["delegated"] = true;
  if (decision.inspected) json["inspected"] = true;
  if (!explanation.method.empty()) json["method"] = explanation.method;
  if (!explanation.secrets.empty()) json["secrets"] = explanation.secrets;
  if (explanation.asked) json["asked"] = true;
  if (!explanation.flag.empty() && explanation.ceiling.empty())
    json["allowWith"] = explanation.flag;
  return json;
}

/// By key and value: "network.allow a.test" -> "profile npm".
using Origins = std::map<std::string, std::string>;

Origins origins_in(const policy::Policy& policy) {
  Origins origins;
  for (const policy::Rule& rule : policy.network.rules) {
    if (!rule.secret.empty()) {
      origins.emplace("secrets " + rule.secret + '@' + rule.text(), rule.origin);
      continue;
    }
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
  if (key == "secrets" && json.is_array()) {
    for (Json secret : json) {
      const auto name = secret.at("name").get<std::string>();
      for (const Json& rule : secret.at("to")) {
        list_values(key, name + '@' + rule.get<std::string>(), origins, text);
      }
      secret.erase("name");
      secret.erase("to");
      list_values(key + '.' + name, secret, origins, text);
    }
  } else if (json.is_array()) {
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

/// Several profiles and unset secrets may bring the same rule.
void drop_repeats(Json& list) {
  if (!list.is_array()) return;
  std::set<std::string> seen;
  std::erase_if(list.get_ref<Json::array_t&>(),
                [&](const Json& item) { return !seen.insert(item.dump()).second; });
}

int explain(const Arguments& arguments) {
  const config::ResolvedPolicy resolved = policy_sources(arguments).resolve();
  const policy::Judge judge(resolved.policy.network);
  const std::optional<Address> resolves_to = resolves_to_of(arguments);

  std::string text;
  Json json = {{"version", 1}};
  bool all_allowed = true;
  for (const Target& target : parse_targets(arguments.operands)) {
    const Explanation one = explain_target(resolved, judge, target, resolves_to);
    text += sys::printable(verdict_line(one)) + "\n";
    json["targets"].push_back(verdict_json(one));
    all_allowed = all_allowed && one.decision.allowed();
  }
  if (arguments.operands.empty()) {
    json = config::profile_json(resolved.policy);
    // The default is two ranges, which no value stands for.
    if (!resolved.synthetic_range_is_given) json["network"].erase("syntheticRange");
    for (Json& value : json["network"]) drop_repeats(value);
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
      .operands = "[HOST:PORT | [METHOD] URL]...",
      .summary = "Show the verdict on each destination, or the merged policy",
      .examples =
          "cordon explain --profile npm registry.npmjs.org:443 github.com:22\n"
          "cordon explain --allow db.example.com:5432 --resolves-to 10.0.0.5 db.example.com:5432\n"
          "cordon explain --allow 'GET https://example.com/docs/' POST https://example.com/docs/a\n"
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
