#include "secrets.hpp"

#include <algorithm>
#include <cstring>

#include "cordon/hostfs/host_files.hpp"
#include "cordon/policy/environment.hpp"

namespace cordon::job {
namespace {

/// A value that is only presumed secret must be this long, or "1" and "true" would be masked.
constexpr std::size_t kShortestPresumed = 6;

bool has(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

bool sounds_secret(const std::string& name) {
  constexpr const char* kWords[] = {"TOKEN", "SECRET", "PASSW", "CREDENTIAL", "_KEY", "APIKEY"};
  return std::ranges::any_of(
      kWords, [&](const char* word) { return ::strcasestr(name.c_str(), word) != nullptr; });
}

policy::Environment environment_under(const policy::Policy& policy,
                                      const config::Surroundings& surroundings) {
  return policy::command_environment(policy, surroundings.defaults, surroundings.environment, {});
}

}  // namespace

void Secrets::collect(const Step& step, const policy::Policy& policy) {
  const policy::Environment harmless = environment_under({}, surroundings_);
  for (const auto& [name, value] : environment_under(policy, surroundings_)) {
    const bool listed = has(step.secrets, name);
    const bool owned = has(step.own_variables, name) && !harmless.contains(name);
    if (listed) listed_.emplace(name, value);
    if (owned) owned_.insert(name);
    if (listed || ((owned || sounds_secret(name)) && value.size() >= kShortestPresumed)) {
      values_.push_back(value);
    }
  }
  // The step sees a placeholder, but another step's --env-all would pass the value.
  for (const policy::Secret& secret : policy.network.secrets) {
    if (!secret.file.empty() && !hostfs::descriptor_named(secret.file)) files_.insert(secret.file);
    const auto own = surroundings_.environment.find(secret.name);
    if (own == surroundings_.environment.end() || own->second.empty()) continue;
    listed_.emplace(*own);
    values_.push_back(own->second);
  }
}

std::set<std::string> Secrets::of_others(const Step& step, const policy::Policy& policy) const {
  std::set<std::string> names;
  for (const auto& [name, value] : listed_) {
    // The step's policy may set a value of its own under the same name.
    const auto set = policy.env.set.find(name);
    const bool gets_it =
        set != policy.env.set.end() ? set->second == value : !has(step.own_variables, name);
    if (gets_it && !has(step.secrets, name)) names.insert(name);
  }
  for (const std::string& name : owned_) {
    if (!listed_.contains(name) && !has(policy.env.pass, name) && !policy.env.set.contains(name))
      names.insert(name);
  }
  return names;
}

std::set<std::string> Secrets::files_of_others(const policy::Policy& policy) const {
  std::set<std::string> files = files_;
  for (const policy::Secret& secret : policy.network.secrets) files.erase(secret.file);
  for (const policy::PathGrant& grant : policy.files.read_only) files.erase(grant.path);
  for (const policy::PathGrant& grant : policy.files.read_write) files.erase(grant.path);
  return files;
}

}  // namespace cordon::job
