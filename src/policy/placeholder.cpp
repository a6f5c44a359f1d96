#include "cordon/policy/placeholder.hpp"

#include <algorithm>
#include <random>

#include "cordon/policy/text.hpp"

namespace cordon::policy {
namespace {

constexpr std::size_t kLongestValue = 16384;
/// A prefix is kept only if this much is left to tell one placeholder from another.
constexpr std::size_t kShortestRest = 8;

/// A list, since no pattern can tell "sk-ant-" from the first words of a password.
constexpr char kPublicPrefixes[] =
    "sk-ant-api03- sk-ant-admin01- sk-ant-oat01- sk-ant-ort01- sk-ant- sk-proj- sk-svcacct- "
    "sk-admin- sk-or-v1- sk- sk_live_ sk_test_ rk_live_ rk_test_ ghp_ gho_ ghu_ ghs_ ghr_ "
    "github_pat_ glpat- gldt- glcbt- glptt- npm_ pypi- rubygems_ hf_ gsk_ xai- pplx- r8_ AIza "
    "ya29. xoxb- xoxp- xapp- dckr_pat_ dop_v1_ lin_api_ sntrys_ tvly- hvs. SG. ";

std::string_view public_prefix(std::string_view value) {
  for (std::string_view list = kPublicPrefixes; !list.empty();) {
    const std::string_view prefix = list.substr(0, list.find(' '));
    if (value.starts_with(prefix) && value.size() >= prefix.size() + kShortestRest) return prefix;
    list.remove_prefix(prefix.size() + 1);
  }
  return {};
}

}  // namespace

std::string placeholder_for(std::string_view value, std::string_view name, std::string_view seed) {
  // The standard fixes what these two produce, so a home's placeholders outlast an upgrade.
  const std::string material = std::string(seed) + '=' + std::string(name);
  std::seed_seq sequence(material.begin(), material.end());
  std::mt19937 random(sequence);
  std::string placeholder;
  do {
    placeholder = public_prefix(value);
    // Hexadecimal digits pass a client's check for letters and digits too.
    while (placeholder.size() < value.size()) placeholder += "0123456789abcdef"[random() >> 28];
  } while (placeholder == value && !value.empty());
  return placeholder;
}

std::string_view fault_in_secret(std::string_view value) {
  if (value.empty()) return "it is empty";
  if (value.size() > kLongestValue) return "it is longer than 16 KiB";
  if (has(value, '\r') || has(value, '\n')) return "it holds a line break";
  if (has(value, '\0')) return "it holds a NUL byte, as UTF-16 does";
  return std::ranges::any_of(value, is_control) ? "it holds a control character" : "";
}

}  // namespace cordon::policy
