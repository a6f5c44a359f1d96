#include "likely_secrets.hpp"

#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "cordon/policy/environment.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::cli {
namespace {

bool suggests_secret(std::string_view name, std::string_view value) {
  // A path, as in SSH_KEY_FILE, is no secret, and a message may need to show it.
  if (value.starts_with('/')) return false;
  const std::string lower = policy::lower_case(name);
  constexpr std::string_view kHints[] = {"token", "secret", "key", "pass", "auth", "cred"};
  return std::ranges::any_of(kHints,
                             [&](std::string_view hint) { return lower.find(hint) != lower.npos; });
}

}  // namespace

policy::ValueMask likely_secrets(const Arguments& arguments) {
  const bool has_settings = arguments.has("--profile") || arguments.has("--srt-settings");
  policy::ValueMask mask;
  if (!has_settings && !arguments.has("--secret")) return mask;
  policy::Environment variables = policy::parse_environment(::environ);
  for (const std::string& entry : arguments.all("--env")) {
    if (const std::size_t mark = entry.find('='); mark != std::string::npos)
      variables.emplace(entry.substr(0, mark), entry.substr(mark + 1));
  }
  for (const auto& variable : variables) {
    const auto binds_it = [&](std::string_view secret) {
      return policy::trimmed(secret.substr(0, secret.find('@'))) == variable.first;
    };
    if (std::ranges::any_of(arguments.all("--secret"), binds_it) ||
        (has_settings && suggests_secret(variable.first, variable.second))) {
      mask.add(policy::without_padding(variable.second), '$' + variable.first);
    }
  }
  return mask;
}

std::vector<std::string> command_without_secrets(const Arguments& arguments) {
  std::vector<std::string> command = arguments.operands;
  if (arguments.has("--secret-file") && command.size() > 1) command = {command.front(), "..."};
  return likely_secrets(arguments).applied(std::move(command));
}

}  // namespace cordon::cli
