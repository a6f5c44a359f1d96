#include "vault.hpp"

#include <algorithm>

#include "base64.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t kMaxEarlier = 16;
constexpr auto kNone = std::string_view::npos;

/// The first place only, so that a field can't be made to grow many times over.
std::optional<std::string> replaced(std::string_view text, std::string_view from,
                                    std::string_view to) {
  const std::size_t at = text.find(from);
  if (at == kNone) return std::nullopt;
  return std::string(text).replace(at, from.size(), to);
}

}  // namespace

std::optional<std::string_view> basic_token(std::string_view field) {
  constexpr std::string_view kScheme = "basic ";
  if (policy::lower_case(field.substr(0, kScheme.size())) != kScheme) return std::nullopt;
  return policy::trimmed(field.substr(kScheme.size()));
}

std::optional<std::string> Binding::swapped(std::string_view field) const {
  // A secret may be a whole Basic token, already encoded.
  if (auto plain = replaced(field, placeholder, value)) return plain;
  const std::optional<std::string_view> token = basic_token(field);
  if (!token) return std::nullopt;
  const std::string pair = from_base64(*token);
  std::optional<std::string> result = replaced(pair, placeholder, value);
  if (!result) return std::nullopt;
  // Some clients put the key in both halves.
  if (pair == placeholder + ":" + placeholder) result = value + ":" + value;
  return "Basic " + to_base64(*result);
}

bool Binding::is_all_of(std::string_view field) const {
  if (field.ends_with(placeholder)) {
    const std::string_view scheme =
        policy::trimmed(field.substr(0, field.size() - placeholder.size()));
    constexpr std::size_t kLongestScheme = 16;
    return scheme.size() <= kLongestScheme &&
           std::ranges::all_of(scheme, [](char c) { return policy::is_letter(c) || c == '-'; });
  }
  const std::optional<std::string_view> token = basic_token(field);
  const std::string pair = token ? from_base64(*token) : "";
  const std::size_t colon = pair.find(':');
  if (pair == placeholder) return true;
  if (colon == kNone) return false;
  // A forge takes a token from either half, so the other may be no more than a short name.
  constexpr std::size_t kLongestName = 19;
  const std::string user = pair.substr(0, colon);
  const std::string password = pair.substr(colon + 1);
  if (password == placeholder) {
    return user == placeholder || user.size() <= kLongestName || policy::has(user, '@');
  }
  return user == placeholder && password.size() <= kLongestName;
}

void Vault::set(const std::string& name, std::string placeholder, std::string value) {
  Binding& binding = bindings_[name];
  std::erase(binding.earlier, value);
  if (!binding.value.empty() && binding.value != value) binding.earlier.push_back(binding.value);
  if (binding.earlier.size() > kMaxEarlier) binding.earlier.erase(binding.earlier.begin());
  binding.placeholder = std::move(placeholder);
  binding.value = std::move(value);
  ++version_;
}

const Binding* Vault::find(const std::string& name) const {
  const auto found = bindings_.find(name);
  return found == bindings_.end() || found->second.placeholder.empty() ? nullptr : &found->second;
}

Scrubber Vault::scrubber_for(const std::vector<std::string>& names) const {
  Scrubber scrubber;
  for (const std::string& name : names) {
    const Binding* binding = find(name);
    if (binding == nullptr) continue;
    scrubber.add_secret(binding->value, binding->placeholder);
    for (const std::string& value : binding->earlier) {
      scrubber.add_secret(value, binding->placeholder);
    }
  }
  return scrubber;
}

}  // namespace cordon::inspector
