#pragma once

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cordon/config/resolve.hpp"
#include "values.hpp"

// A ceiling rule holds one setting to one ceiling: it refuses what asks for more, fills in what is
// unset, and adds the ceiling's own restrictions. The table in keys.cpp names each setting's rule.
namespace cordon::config {

class GrantedPaths;

struct CeilingCheck {
  /// `instead` is what the ceiling allows, where a few words can say it. Throws policy::Invalid.
  [[noreturn]] void refuse(std::string_view value, const std::string& origin,
                           std::string_view instead = {}) const;

  /// Refuses a single value unless it is `within` the ceiling. One that another ceiling filled in
  /// is unset instead.
  template <typename S, typename Within, typename Text>
  void bound(std::optional<S>& asked, Within within, Text text, std::string_view instead) const {
    if (!asked || within(asked->value)) return;
    if (!asked->implied) refuse(text(asked->value), asked->origin, instead);
    asked.reset();
  }

  /// For a choice whose values, in `order`, allow more and more.
  template <typename T>
  void bound_choice(Single<T>& asked, T widest, std::initializer_list<T> order) const {
    const auto within = [&](T value) {
      return std::ranges::find(order, value) <= std::ranges::find(order, widest);
    };
    bound(asked, within, text_of<nullptr, T>, word_of(widest));
  }

  template <typename T, typename Covers>
  void bound_each(const Many<T>& asked, const Many<T>& granted, Covers covers) const {
    for (const Setting<T>& item : asked) {
      const auto covers_item = [&](const Setting<T>& g) { return covers(g.value, item.value); };
      if (std::ranges::none_of(granted, covers_item)) refuse(text_of(item.value), item.origin);
    }
  }

  /// For a list such as --exec, where an empty one allows everything.
  template <typename T, typename Covers>
  void bound_filter(Many<T>& asked, const Many<T>& granted, Covers covers) const {
    if (asked.empty()) asked = granted;
    if (!granted.empty()) bound_each(asked, granted, covers);
  }

  template <typename T>
  void fill_in(Single<T> Layer::* member) const {
    const Single<T>& granted = grants.*member;
    if (!(request.*member) && granted) request.*member = {granted->value, granted->origin, true};
  }

  Layer& request;  ///< Merged, and with absolute paths.
  const Layer& grants;
  const std::string& ceiling_name;
  const Surroundings& here;
  std::string_view key;                       ///< The name of the setting that is being checked.
  std::shared_ptr<const GrantedPaths> paths;  ///< Worked out by the first rule that needs it.
};

inline void check_nothing(CeilingCheck& /*check*/) {}

/// For a setting that can't widen a sandbox.
constexpr auto& needs_none_because(std::string_view /*reason*/) { return check_nothing; }

/// For a switch or a list that gives the command something: the ceiling must have it too.
template <auto InLayer>
void only_if_granted(CeilingCheck& check) {
  const auto& asked = check.request.*InLayer;
  const auto& granted = check.grants.*InLayer;
  if constexpr (requires { asked.size(); }) {
    check.bound_each(asked, granted, std::ranges::equal_to());
  } else if (asked && asked->value && !(granted && granted->value)) {
    check.refuse("", asked->origin);
  }
}

/// For a value that is neither more nor less than another: it is the ceiling's, or the default.
template <auto InLayer, auto InPolicy, auto Show = nullptr>
void same_as_ceiling(CeilingCheck& check) {
  const auto& granted = check.grants.*InLayer;
  using T = std::remove_cvref_t<decltype(granted->value)>;
  const policy::Policy defaults;
  std::optional<T> only = member_of(defaults, InPolicy);
  if (granted) only = granted->value;
  check.bound(
      check.request.*InLayer, [&](const T& value) { return value == only; }, text_of<Show, T>,
      only ? text_of<Show>(*only) : "");
  check.fill_in(InLayer);
}

using CeilingRule = void(CeilingCheck&);
// In ceiling_network.cpp.
CeilingRule bound_mode, bound_publish, bound_peers, bound_rules, add_ceilings_denies, bound_ask,
    bound_ask_timeout;
// In ceiling_files.cpp.
CeilingRule bound_directory, bound_workspace, bound_reads, bound_discards, bound_writes,
    add_ceilings_hidden, bound_sockets, bound_devices, bound_programs, bound_search_path;
// In ceiling.cpp.
CeilingRule bound_pass_all, bound_pass, bound_variables, bound_memory, bound_cpus, bound_pids,
    bound_timeout, bound_seccomp;
// In secret_steps.cpp.
CeilingRule bound_secrets;

/// Whether the ceiling would let a command read the variables that `name` matches.
bool passes(const Layer& grants, const std::string& name);

/// Whether the ceiling would let a command read `file`.
bool may_read(const std::string& file, CeilingCheck& check);

}  // namespace cordon::config
