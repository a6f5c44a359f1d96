// The ceiling rules for the environment, the limits and the system-call filter.

#include <filesystem>
#include <map>

#include "ceiling_rules.hpp"
#include "cordon/config/added_variable.hpp"
#include "cordon/policy/default_limits.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/variable_name.hpp"
#include "resolve_steps.hpp"

namespace cordon::config {
namespace {

using Filter = policy::SeccompPolicy::Kind;

/// 0 stands for no limit.
template <typename T>
bool at_most(T value, T most) {
  return most == T{} || (value != T{} && value <= most);
}

template <typename T, typename Text>
void bound_limit(CeilingCheck& check, std::optional<Limit<T>> Layer::* member, T usual, Text text) {
  std::optional<Limit<T>>& asked = check.request.*member;
  const std::optional<Limit<T>>& granted = check.grants.*member;
  const T most = granted ? granted->value : usual;
  check.bound(
      asked, [&](T value) { return at_most(value, most); },
      [&](T value) { return value == T{} ? "none" : text(value); }, "at most " + text(most));
  if (!granted || most == T{}) return;

  if (!asked) asked = Limit<T>{{at_most(most, usual) ? most : usual, granted->origin, true}, true};
  const Single<bool>& lenient = check.grants.best_effort;
  if (granted->best_effort.value_or(lenient && lenient->value)) return;
  if (const Single<bool>& wish = check.request.best_effort; wish && wish->value) {
    check.key = "enforce";
    check.refuse("best-effort", wish->origin, "it requires its limits");
  }
  asked->best_effort = false;
}

/// A file's filter can't be compared with another, so it is within only itself and "none".
bool filter_within(const policy::SeccompPolicy& asked, const policy::SeccompPolicy& granted) {
  if (granted.kind == Filter::kNone) return true;
  if (granted.kind == Filter::kChromium && asked.kind == Filter::kStrict) return true;
  std::error_code ignored;
  return asked.kind == granted.kind &&
         (asked.kind != Filter::kFile ||
          std::filesystem::equivalent(asked.name, granted.name, ignored));
}

bool steers_programs(const Layer& grants, const std::string& name) {
  return !grants.programs.empty() && (name == "PATH" || name.starts_with("LD_"));
}

}  // namespace

bool passes(const Layer& grants, const std::string& name) {
  return (grants.pass_all && grants.pass_all->value) ||
         std::ranges::any_of(grants.pass,
                             [&](const auto& g) { return policy::covers_name(g.value, name); });
}

void bound_pass_all(CeilingCheck& check) {
  const Single<bool>& all = check.request.pass_all;
  if (all && all->value && !passes(check.grants, "*")) check.refuse("", all->origin);
}

void bound_pass(CeilingCheck& check) {
  for (const auto& [name, origin, implied] : check.request.pass) {
    if (!passes(check.grants, name) && !policy::always_passes(check.here.defaults, name)) {
      check.refuse(name, origin);
    }
  }
}

/// A value that the request spells out gives the command nothing of the host's, unless it was read
/// from a file that is out of bounds, or steers the choice of program (PATH, LD_PRELOAD).
void bound_variables(CeilingCheck& check) {
  bound_search_path(check);
  const Layer& grants = check.grants;
  std::map<std::string, bool> readable = {{"", true}};
  for (const auto& [name, variable] : check.request.set) {
    if (const auto fixed = grants.set.find(name); fixed != grants.set.end()) {
      if (fixed->second.value == variable.value) continue;
      check.refuse(name, variable.origin, "it sets that variable itself");
    }
    if (passes(grants, name)) continue;
    if (steers_programs(grants, name)) {
      check.refuse(name, variable.origin, "it limits the programs that may run");
    }
    const auto [file, fresh] = readable.try_emplace(variable.file);
    if (fresh) file->second = may_read(variable.file, check);
    if (!file->second) {
      check.refuse(name, variable.origin, "it grants neither that file nor that name");
    }
  }
  check.request.set.insert(grants.set.begin(), grants.set.end());
}

void check_added_variable(const ResolvedPolicy& sandbox, const std::string& name,
                          const std::string& value, bool is_passed) {
  for (const auto& [ceiling, grants] : *sandbox.ceilings) {
    const auto fixed = grants.set.find(name);
    const char* why = nullptr;
    if (fixed != grants.set.end()) {
      if (fixed->second.value != value) why = "it sets that variable itself";
    } else if (!passes(grants, name)) {
      if (is_passed && !policy::always_passes(sandbox.defaults, name))
        why = "it doesn't pass that variable";
      if (steers_programs(grants, name)) why = "it limits the programs that may run";
    }
    if (why == nullptr) continue;
    throw policy::Invalid("the variable " + name + " is more than " + ceiling + " grants (" + why +
                          "); leave it out, or have it granted there");
  }
}

void bound_memory(CeilingCheck& check) {
  bound_limit(check, &Layer::memory, policy::default_memory(), policy::size_text);
}

void bound_cpus(CeilingCheck& check) { bound_limit(check, &Layer::cpus, 0.0, policy::cpus_text); }

void bound_pids(CeilingCheck& check) {
  bound_limit(check, &Layer::pids, policy::kDefaultPids, text_of<nullptr, std::uint64_t>);
}

void bound_timeout(CeilingCheck& check) {
  const auto& most = check.grants.timeout;
  if (!most) return;
  check.bound(
      check.request.timeout, [&](auto time) { return at_most(time, most->value); },
      policy::duration_text, "at most " + policy::duration_text(most->value));
  check.fill_in(&Layer::timeout);
}

void bound_seccomp(CeilingCheck& check) {
  const auto granted = check.grants.seccomp ? check.grants.seccomp->value : policy::SeccompPolicy{};
  check.bound(
      check.request.seccomp, [&](const auto& asked) { return filter_within(asked, granted); },
      filter_name, granted.name);
  if (granted.kind != Filter::kNone) check.fill_in(&Layer::seccomp);
}

void CeilingCheck::refuse(std::string_view value, const std::string& origin,
                          std::string_view instead) const {
  throw policy::Invalid(cite(key, value, origin) + " is more than " + ceiling_name + " grants" +
                        (instead.empty() ? "" : " (" + std::string(instead) + ")") +
                        "; ask for less, or have it granted there");
}

void note_caps(policy::Limits& limits, const std::vector<Ceiling>& ceilings) {
  for (const Ceiling& ceiling : ceilings) {
    const auto lower = [&](policy::Cap& cap, auto most) {
      if (!at_most(cap.most, static_cast<double>(most)))
        cap = {static_cast<double>(most), ceiling.name};
    };
    const Layer& grants = ceiling.grants;
    lower(limits.memory_cap, grants.memory ? grants.memory->value : policy::default_memory());
    lower(limits.pids_cap, grants.pids ? grants.pids->value : policy::kDefaultPids);
    lower(limits.timeout_cap, grants.timeout ? grants.timeout->value.count() : 0);
  }
}

void apply_ceiling(Layer& request, const Ceiling& ceiling, const Surroundings& here) {
  // Taken first, so that a ceiling without a network refuses a rule instead of dropping it.
  const auto mode = request.network_mode();
  CeilingCheck check{request, ceiling.grants, ceiling.name, here};
  for (const Key& key : keys()) {
    check.key = key.name;
    if (key.applies(mode, !request.publish.empty())) key.ceiling_rule(check);
  }
}

}  // namespace cordon::config
