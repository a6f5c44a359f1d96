#include <algorithm>
#include <filesystem>
#include <ranges>

#include "cordon/config/profile.hpp"
#include "cordon/config/secrets.hpp"
#include "cordon/config/srt_settings.hpp"
#include "cordon/config/text_file.hpp"
#include "cordon/config/variables.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/error.hpp"
#include "launch.hpp"

namespace cordon::cli {
namespace {

constexpr std::string_view kFromFiles = "Policy from files (flags apply last)";

/// These name files of settings. The flags of the settings themselves are in config::keys().
constexpr Flag kFileFlags[] = {
    {"--env-file", "", "FILE", "Read variables from a file in Docker's format",
     "What is passed in"},
    {"--profile", "", "NAME|FILE", "Apply a profile; `cordon profiles` lists the names",
     kFromFiles},
    {"--srt-settings", "", "FILE", "Apply the settings of Anthropic's sandbox-runtime", kFromFiles},
    {"--ceiling", "", "FILE", "Refuse whatever asks for more than this profile grants", kFromFiles},
};

/// In a profile, these are members of an item of `secrets`.
constexpr struct {
  Flag flag;
  void (*read)(config::Layer&, std::string_view text, const std::string& origin);
} kSecretFlags[] = {
    {{"--secret-file", "", "NAME=PATH",
      "Take a secret's value from this file, anew when it changes, and hide the file",
      "What is passed in"},
     config::add_secret_file},
    {{"--secret-header", "", "NAME=FIELD",
      "Swap a secret in this header field (default: Authorization, X-Api-Key and their like)",
      "What is passed in"},
     config::add_secret_header},
};

config::Layer layer_of_flags(const Arguments& arguments, hostfs::HostFiles& files) {
  config::Layer layer;
  for (const std::string& file : arguments.all("--env-file")) {
    layer.add(config::parse_env_file(config::read_text(files, file, "environment file"), file));
  }
  for (const config::Key& key : config::keys()) {
    const std::string flag(key.flag.name);
    for (const std::string& value : arguments.all(flag)) {
      try {
        key.field.read(layer, {.text = value, .origin = flag, .files = &files});
      } catch (const policy::Invalid& invalid) {
        if (std::string_view(invalid.what()).starts_with("invalid " + flag)) throw;
        throw policy::Invalid(flag + ": " + invalid.what());
      }
    }
  }
  for (const auto& [flag, read] : kSecretFlags) {
    const std::string name(flag.name);
    try {
      for (const std::string& value : arguments.all(name)) read(layer, value, name);
    } catch (const policy::Invalid& invalid) {
      throw policy::Invalid(name + ": " + invalid.what());
    }
  }
  return layer;
}

/// A comma separates names, but may be part of a path.
std::vector<std::string> profiles_in(const Arguments& arguments) {
  std::vector<std::string> references;
  for (const std::string& value : arguments.all("--profile")) {
    if (value.empty() || config::names_a_file(value)) {
      references.push_back(value);
      continue;
    }
    for (const auto name : std::views::split(value, ',')) {
      references.emplace_back(policy::trimmed(std::string_view(name.begin(), name.end())));
    }
  }
  return references;
}

}  // namespace

std::vector<Flag> policy_flags(std::vector<Flag> own) {
  for (const config::Key& key : config::keys()) {
    if (!key.flag.name.empty()) own.push_back(key.flag);
    if (key.shape != config::Key::Shape::kSecrets) continue;
    for (const auto& detail : kSecretFlags) own.push_back(detail.flag);
  }
  own.insert(own.end(), std::begin(kFileFlags), std::end(kFileFlags));
  return own;
}

void refuse_policy_as_output(const Arguments& arguments, const hostfs::HostFiles* files,
                             const std::string& flag, const std::string& output) {
  std::vector<std::string> inputs = arguments.all("--seccomp");
  for (const Flag& one : kFileFlags) {
    std::ranges::copy(arguments.all(std::string(one.name)), std::back_inserter(inputs));
  }
  for (const std::string& value : arguments.all("--secret-file"))
    inputs.push_back(value.substr(value.find('=') + 1));
  if (files != nullptr) std::ranges::copy(files->policy_files(), std::back_inserter(inputs));
  std::error_code ignored;
  for (const std::string& input : inputs) {
    if (!std::filesystem::is_regular_file(input, ignored) ||
        !std::filesystem::equivalent(input, output, ignored)) {
      continue;
    }
    throw sys::SetupError("open " + flag + ' ' + output, "the policy is read from it",
                          "name another file");
  }
}

config::PolicySources policy_sources(const Arguments& arguments) {
  return policy_sources(arguments, config::Surroundings::current());
}

config::PolicySources policy_sources(const Arguments& arguments, const config::Surroundings& here) {
  config::PolicySources sources{.surroundings = here};
  config::Layers& layers = sources.layers;
  for (const std::string& reference : profiles_in(arguments)) {
    std::ranges::move(config::load_profile(reference, here), std::back_inserter(layers));
  }
  layers.push_back(layer_of_flags(arguments, *here.files));
  for (const std::string& file : arguments.all("--srt-settings")) {
    const auto settings =
        config::JsonValue::parse(config::read_text(*here.files, file, "srt settings"), file);
    layers.insert(layers.end() - 1,
                  config::read_srt_settings(settings, config::workspace_of(layers, here), here));
  }
  sources.ceilings = config::load_ceilings(arguments.all("--ceiling"), here);
  return sources;
}

}  // namespace cordon::cli
