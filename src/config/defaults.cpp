#include "cordon/config/defaults.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cordon/config/shipped_files.hpp"

namespace cordon::config {
namespace {

nlohmann::json shipped(std::string_view path) {
  return nlohmann::json::parse(std::ranges::find(shipped_files(), path, &ShippedFile::path)->text);
}

}  // namespace

policy::Defaults shipped_defaults() {
  const nlohmann::json files = shipped("defaults/files.json");
  const nlohmann::json tools = shipped("defaults/toolchains.json");
  const nlohmann::json guarded = shipped("defaults/protected.json");
  const nlohmann::json environment = shipped("defaults/environment.json");

  policy::Defaults defaults;
  files.at("system").get_to(defaults.system);
  files.at("sharedTrees").get_to(defaults.shared_trees);
  files.at("secrets").get_to(defaults.secrets);
  files.at("caches").get_to(defaults.caches);
  for (const nlohmann::json& toolchain : tools.at("toolchains")) {
    const std::string root = toolchain.at("root");
    defaults.toolchains.push_back({root, toolchain.value("show", std::vector{root})});
  }
  tools.at("prefixMarkers").get_to(defaults.prefix_markers);
  tools.at("prefixParts").get_to(defaults.prefix_parts);
  tools.at("prefixSecrets").get_to(defaults.prefix_secrets);
  guarded.at("workspace").get_to(defaults.protected_paths);
  guarded.at("home").get_to(defaults.protected_in_home);
  guarded.at("git").get_to(defaults.protected_in_git);
  environment.at("pass").get_to(defaults.pass_variables);
  environment.at("proxy").get_to(defaults.proxy_variables);
  return defaults;
}

}  // namespace cordon::config
