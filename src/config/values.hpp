#pragma once

#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "cordon/config/keys.hpp"

// The values of settings, from text and back. Each parser throws policy::Invalid.
namespace cordon::config {

std::string parse_text(const std::string& text);
bool parse_switch(const std::string& text);
policy::NetworkMode parse_mode(const std::string& text);
policy::WorkspaceMode parse_workspace(const std::string& text);
/// A name that becomes a directory's, such as a draft's.
std::string parse_stored_name(const std::string& text);
bool parse_best_effort(const std::string& text);
policy::Prefix parse_prefix(const std::string& text);
policy::Prefix parse_synthetic_range(const std::string& text);
std::string parse_advertised(const std::string& text);
policy::UserIds parse_user(const std::string& text);
int parse_fd(const std::string& text);
void read_seccomp(Layer& layer, const Written& written);
std::vector<std::string> split_at_commas(const std::string& text);

/// `url` without its user name, password and query.
std::string redact_url(std::string_view url);
/// A variable's value, or a stand-in if the name or the value suggests a secret.
std::string redact_variable(std::string_view name, std::string_view value);
std::string user_text(const policy::UserIds& user);
inline std::string filter_name(const policy::SeccompPolicy& filter) { return filter.name; }

/// `value` as the function `Show` spells it, or else as its type usually does.
template <auto Show = nullptr, typename T>
std::string text_of(const T& value) {
  if constexpr (!std::is_null_pointer_v<decltype(Show)>) {
    return Show(value);
  } else if constexpr (requires { value.text(); }) {
    return value.text();
  } else if constexpr (std::is_enum_v<T>) {
    return std::string(word_of(value));
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else {
    return value;
  }
}

/// Finds a member of a Policy, or of one of its parts: member_of(policy, &NetworkPolicy::mode).
template <typename Whole, typename Part, typename T>
auto& member_of(Whole& p, T Part::* member) {
  using Wanted = std::conditional_t<std::is_const_v<Whole>, const Part&, Part&>;
  const auto parts = std::tie(p, p.network, p.files, p.env, p.limits, p.limits.best_effort);
  return std::get<Wanted>(parts).*member;
}

}  // namespace cordon::config
