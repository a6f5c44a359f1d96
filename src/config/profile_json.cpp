#include "cordon/config/profile_json.hpp"

#include <nlohmann/json.hpp>

#include "cordon/config/keys.hpp"
#include "cordon/config/redact.hpp"

namespace cordon::config {
namespace {

using Json = nlohmann::ordered_json;

Json network_json(const policy::NetworkPolicy& network) {
  Json json = {{"mode", word_of(network.mode)}};
  for (const policy::Publication& port : network.publish) json["publish"].push_back(port.text());
  if (!network.publish.empty()) {
    for (const policy::Prefix& peers : network.publish_from)
      json["publishFrom"].push_back(peers.text());
    if (network.advertise_host) json["advertiseHost"] = *network.advertise_host;
  }
  if (!network.has_gateway()) return json;
  for (const char* key : {"allow", "allowPrivate", "deny"}) json[key] = Json::array();
  for (const policy::Rule& rule : network.rules) {
    json[std::string(key_of(rule.kind))].push_back(rule.text());
  }
  json["proxyEnv"] = network.proxy_env;
  json["upstream"] = redact_url(network.upstream);
  json["syntheticRange"] = network.synthetic_range.text();
  return json;
}

Json paths_json(const std::vector<policy::PathGrant>& grants) {
  Json json = Json::array();
  for (const policy::PathGrant& grant : grants) {
    json.push_back(grant.optional ? Json{{"path", grant.path}, {"optional", true}}
                                  : Json(grant.path));
  }
  return json;
}

Json files_json(const policy::FilePolicy& files) {
  return {{"directory", files.directory},
          {"workspace", word_of(files.workspace)},
          {"ro", paths_json(files.read_only)},
          {"rw", paths_json(files.read_write)},
          {"hide", paths_json(files.hidden)},
          {"sockets", paths_json(files.sockets)},
          {"exec", files.programs}};
}

Json env_json(const policy::EnvPolicy& env) {
  Json set = Json::object();
  for (const auto& [name, value] : env.set) set[name] = redact_variable(name, value);
  return {{"all", env.pass_all}, {"pass", env.pass}, {"set", set}};
}

Json limits_json(const policy::Limits& limits) {
  Json json = Json::object();
  if (limits.memory) json["memory"] = policy::size_text(*limits.memory);
  if (limits.cpus) json["cpus"] = *limits.cpus;
  if (limits.pids) json["pids"] = *limits.pids;
  if (limits.timeout) json["timeout"] = policy::duration_text(*limits.timeout);
  if (limits.memory || limits.cpus || limits.pids) {
    const bool required = (limits.memory && !limits.best_effort.memory) ||
                          (limits.cpus && !limits.best_effort.cpus) ||
                          (limits.pids && !limits.best_effort.pids);
    json["enforce"] = required ? "require" : "best-effort";
  }
  return json;
}

}  // namespace

Json profile_json(const policy::Policy& policy) {
  Json json = {{"version", 1},
               {"network", network_json(policy.network)},
               {"filesystem", files_json(policy.files)},
               {"env", env_json(policy.env)},
               {"limits", limits_json(policy.limits)},
               {"seccomp", policy.seccomp.name}};
  if (policy.user) json["user"] = user_text(*policy.user);
  if (!policy.keep_fds.empty()) json["keepFds"] = policy.keep_fds;
  return json;
}

}  // namespace cordon::config
