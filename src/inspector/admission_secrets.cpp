// The credentials in a request's head.

#include <algorithm>

#include "admission.hpp"
#include "base64.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::inspector {
namespace {

bool has_field(const policy::Secret& secret, std::string_view field) {
  return std::ranges::any_of(
      secret.fields(), [&](const auto& name) { return plain_name(name) == plain_name(field); });
}

}  // namespace

std::optional<Refusal> Admission::check_credentials() const {
  for (const policy::Secret* secret : decision_.exclusive) {
    for (const http::Field& field : request_.fields) {
      const auto fills_it = [&](const std::string& name) {
        const Binding* binding = book_.vault.find(name);
        return binding != nullptr && binding->is_all_of(field.value);
      };
      if (!has_field(*secret, field.name) || field.value.empty()) continue;
      if (std::ranges::none_of(bound, fills_it))
        return Refusal{policy::Reason::kOtherCredential, secret->name};
    }
  }
  return std::nullopt;
}

void Admission::swap_secrets() {
  for (http::Field& field : request_.fields) {
    const std::string known = field.value;
    for (const policy::Secret* secret : decision_.secrets) {
      const Binding* binding = book_.vault.find(secret->name);
      if (binding == nullptr || !has_field(*secret, field.name)) continue;
      std::optional<std::string> swapped = binding->swapped(field.value);
      if (!swapped) continue;
      field.value = std::move(*swapped);
      if (std::ranges::count(used, secret->name) == 0) used.push_back(secret->name);
    }
    constexpr std::size_t kMaxTokens = 4;
    if (field.value != known && basic_token(known) && tokens.size() < kMaxTokens)
      tokens.emplace_back(basic_token(field.value).value_or(""), *basic_token(known));
  }
}

// git sends no credential until it has had a 401, and would then ask the user for one.
void Admission::add_git_credential() {
  if (decision_.secrets.empty() || request_.find("Authorization")) return;
  for (const policy::Rule* rule : git_rules()) {
    const Binding* binding = book_.vault.find(rule->secret);
    if (binding == nullptr) continue;
    // GitHub wants this name with an app's token, and GitLab and Gitea take any.
    const std::string user = policy::has(binding->value, ':') ? "" : "x-access-token:";
    const std::string token = to_base64(user + binding->value);
    tokens.emplace_back(token, to_base64(user + binding->placeholder));
    request_.set("Authorization", "Basic " + token);
    if (std::ranges::count(used, rule->secret) == 0) used.push_back(rule->secret);
    return;
  }
}

// The origin will answer 401, which doesn't say why.
void Admission::note_unswapped() const {
  for (const std::string& name : bound) {
    const Binding* binding = book_.vault.find(name);
    if (binding == nullptr || std::ranges::count(used, name) > 0) continue;
    const auto field = std::ranges::find_if(request_.fields, [&](const http::Field& candidate) {
      return binding->swapped(candidate.value).has_value();
    });
    const bool in_a_field = field != request_.fields.end();
    if (!in_a_field && request_.target.find(binding->placeholder) == std::string::npos) continue;
    const bool covered = std::ranges::count(decision_.secrets, name, &policy::Secret::name) > 0;
    const std::string why =
        !in_a_field ? "it stood in the URL, where nothing is swapped; send it in a header field"
        : covered   ? "it stood in another field; add --secret-header " + name + "=" + field->name
                    : "none of its rules covers that request";
    book_.tell(wire::control::Seen{
        wire::control::Sight::kNote,
        dialled_.text() + " got the placeholder of " + name + ", not its value: " + why});
  }
}

}  // namespace cordon::inspector
