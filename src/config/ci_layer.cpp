#include "cordon/config/ci_layer.hpp"

#include <algorithm>
#include <utility>

#include "cordon/carry/settings.hpp"
#include "cordon/policy/environment.hpp"
#include "service_links.hpp"

namespace cordon::config {
namespace {

template <typename T>
void append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

/// --env-all and -e 'A*' can't leave a name out, so they are replaced by the names that they match.
void withhold(policy::Policy& policy, const std::set<std::string>& names,
              const Surroundings& here) {
  policy::Policy passing;
  passing.network.mode = policy.network.mode;
  passing.env = {std::exchange(policy.env.pass_all, false), std::exchange(policy.env.pass, {})};
  for (const auto& [name, value] :
       policy::command_environment(passing, here.defaults, here.environment, {})) {
    if (!names.contains(name) && !name.ends_with('*')) policy.env.pass.push_back(name);
    // --env-all turns TMPDIR into /tmp, which passing it by name would undo.
    if (name == "TMPDIR") policy.env.set.emplace(name, value);
  }
  for (const std::string& name : names) {
    // A secret's value may be set there, and the command gets its placeholder.
    if (std::ranges::count(policy.network.secrets, name, &policy::Secret::name) > 0) continue;
    policy.env.set.erase(name);
    if (carry::is_carried(name, here.environment)) policy.env.set[name] = "";
  }
}

}  // namespace

void apply_ci_layer(policy::Policy& policy, const CiLayer& ci, const Surroundings& surroundings) {
  append(policy.files.read_only, ci.read_only);
  append(policy.files.read_write, ci.read_write);
  append(policy.files.hidden, ci.hidden);
  append(policy.env.pass, ci.pass);
  append(policy.notes, ci.notes);
  link_services(policy, ci);
  for (const auto& [name, value] : ci.set) policy.env.set[name] = value;
  for (const policy::PathGrant& grant : ci.read_write) surroundings.files->distrust(grant.path);
  if (!ci.withheld.empty()) withhold(policy, ci.withheld, surroundings);
}

}  // namespace cordon::config
