// A ceiling's bounds on the environment, the limits and the process.

#include "cordon/config/ceiling.hpp"

#include <filesystem>

#include "cordon/config/keys.hpp"
#include "cordon/policy/default_limits.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/variable_name.hpp"

namespace cordon::config {
namespace {

using Filter = policy::SeccompPolicy::Kind;

bool passes(const Layer& grants, const std::string& name) {
  return (grants.pass_all && grants.pass_all->value) ||
         std::ranges::any_of(grants.pass,
                             [&](const auto& g) { return policy::covers_name(g.value, name); });
}

void bound_env(Layer& request, const Ceiling& ceiling, const Surroundings& here) {
  const Layer& grants = ceiling.grants;
  if (request.pass_all && request.pass_all->value && !passes(grants, "*")) {
    refuse(ceiling, "all", "", request.pass_all->origin);
  }
  for (const Setting<std::string>& name : request.pass) {
    if (!passes(grants, name.value) && !policy::always_passes(here.defaults, name.value)) {
      refuse(ceiling, "pass", name.value, name.origin);
    }
  }
  // A value that the request spells out gives the command nothing of the host's, unless it was read
  // from a file that is out of bounds, or steers the choice of program (PATH, LD_PRELOAD).
  std::map<std::string, bool> readable = {{"", true}};
  for (const auto& [name, variable] : request.set) {
    if (const auto fixed = grants.set.find(name); fixed != grants.set.end()) {
      if (fixed->second.value == variable.value) continue;
      refuse(ceiling, "set", name, variable.origin, "it sets that variable itself");
    }
    if (passes(grants, name)) continue;
    if (!grants.programs.empty() && (name == "PATH" || name.starts_with("LD_"))) {
      refuse(ceiling, "set", name, variable.origin, "it limits the programs that may run");
    }
    const auto [file, fresh] = readable.try_emplace(variable.file);
    if (fresh) file->second = may_read(variable.file, ceiling, here);
    if (!file->second) {
      refuse(ceiling, "set", name, variable.origin, "it grants neither that file nor that name");
    }
  }
  request.set.insert(grants.set.begin(), grants.set.end());
}

/// 0 stands for no limit.
template <typename T>
bool at_most(T value, T most) {
  return most == T{} || (value != T{} && value <= most);
}

template <typename T, typename Text>
void bound_limit(Layer& request, const Ceiling& ceiling, std::optional<Limit<T>> Layer::* member,
                 std::string_view key_name, T usual, Text text) {
  std::optional<Limit<T>>& asked = request.*member;
  const std::optional<Limit<T>>& granted = ceiling.grants.*member;
  const T most = granted ? granted->value : usual;
  bound_single(
      asked, ceiling, key_name, [&](T value) { return at_most(value, most); },
      [&](T value) { return value == T{} ? "none" : text(value); }, "at most " + text(most));
  if (!granted || most == T{}) return;

  if (!asked) asked = Limit<T>{{at_most(most, usual) ? most : usual, granted->origin, true}, true};
  const Single<bool>& lenient = ceiling.grants.best_effort;
  if (granted->best_effort.value_or(lenient && lenient->value)) return;
  if (request.best_effort && request.best_effort->value) {
    refuse(ceiling, "enforce", "best-effort", request.best_effort->origin,
           "it requires its limits");
  }
  asked->best_effort = false;
}

void bound_limits(Layer& request, const Ceiling& ceiling) {
  bound_limit(request, ceiling, &Layer::memory, "memory", policy::default_memory(),
              policy::size_text);
  bound_limit(request, ceiling, &Layer::cpus, "cpus", 0.0, policy::cpus_text);
  bound_limit(request, ceiling, &Layer::pids, "pids", policy::kDefaultPids,
              [](std::uint64_t count) { return std::to_string(count); });
  if (const auto& most = ceiling.grants.timeout) {
    bound_single(
        request.timeout, ceiling, "timeout", [&](auto time) { return at_most(time, most->value); },
        policy::duration_text, "at most " + policy::duration_text(most->value));
    imply(request.timeout, most);
  }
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

void bound_process(Layer& request, const Ceiling& ceiling) {
  const Layer& grants = ceiling.grants;
  const policy::SeccompPolicy filter =
      grants.seccomp ? grants.seccomp->value : policy::SeccompPolicy{};
  bound_single(
      request.seccomp, ceiling, "seccomp",
      [&](const auto& asked) { return filter_within(asked, filter); },
      [](const auto& asked) { return asked.name; }, filter.name);
  if (filter.kind != Filter::kNone) imply(request.seccomp, grants.seccomp);

  bound_single(
      request.user, ceiling, "user",
      [&](auto ids) { return grants.user && grants.user->value == ids; }, user_text,
      grants.user ? user_text(grants.user->value) : "");
  imply(request.user, grants.user);

  for (const Setting<int>& fd : request.keep_fds) {
    if (std::ranges::find(grants.keep_fds, fd.value, &Setting<int>::value) ==
        grants.keep_fds.end()) {
      refuse(ceiling, "keepFds", std::to_string(fd.value), fd.origin);
    }
  }
}

}  // namespace

void refuse(const Ceiling& ceiling, std::string_view key_name, std::string_view value,
            const std::string& origin, std::string_view granted) {
  throw policy::Invalid(cite(key_name, value, origin) + " is more than " + ceiling.name +
                        " grants" + (granted.empty() ? "" : " (" + std::string(granted) + ")") +
                        "; ask for less, or have it granted there");
}

void apply_ceiling(Layer& request, const Ceiling& ceiling, const Surroundings& surroundings) {
  bound_network(request, ceiling);
  bound_files(request, ceiling, surroundings);
  bound_env(request, ceiling, surroundings);
  bound_limits(request, ceiling);
  bound_process(request, ceiling);
}

}  // namespace cordon::config
