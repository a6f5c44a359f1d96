// The settings "home" and "homeFiles".

#include "home.hpp"

#include <nlohmann/json.hpp>

#include "cordon/policy/invalid.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/policy/variable_name.hpp"

namespace cordon::config {

policy::HomeName parse_home(const std::string& text) {
  if (text != "*") parse_stored_name(text.substr(0, text.size() - (text.ends_with('*') ? 1 : 0)));
  return {.name = text};
}

void choose_home(Layer& request) {
  if (!request.home) return;
  const std::string& name = request.home->value.name;
  if (name.ends_with('*')) {
    throw policy::Invalid(cite("home", name, request.home->origin) +
                          " names no single home; only a ceiling may end one with *");
  }
  if (name == "none") request.home.reset();
}

void bound_home(CeilingCheck& check) {
  const Single<policy::HomeName>& asked = check.request.home;
  const Single<policy::HomeName>& granted = check.grants.home;
  if (!asked || (granted && policy::covers_name(granted->value.name, asked->value.name))) return;
  check.refuse(asked->value.name, asked->origin,
               granted ? granted->value.name : "no home; --home none goes without");
}

void read_home_file(Layer& layer, const Written& written) {
  constexpr std::size_t kLongestPath = 255;
  constexpr std::size_t kLongestText = std::size_t{64} << 10;
  const std::size_t equals = written.text.find('=');
  std::string path = written.text.substr(0, equals);
  if (path.starts_with("~/")) path.erase(0, 2);
  const auto has = [&](const char* part) { return ('/' + path + '/').find(part) != path.npos; };
  if (has("//") || has("/./") || has("/../") || path.size() > kLongestPath ||
      std::ranges::any_of(path, policy::is_control)) {
    throw policy::Invalid(policy::in_quotes(path) +
                          R"( is not a file beneath HOME; write it like ".codex/config.toml")");
  }
  std::string text = written.text.substr(equals + 1);
  if (text.size() > kLongestText || policy::has(text, '\0'))
    throw policy::Invalid("its text is longer than 64 KiB, or holds a NUL");
  layer.home_files.push_back({{std::move(path), std::move(text)}, written.origin});
}

void store_home_files(Layer& layer, policy::Policy& policy) {
  for (const auto& file : layer.home_files)
    policy.files.home_files.insert_or_assign(file.value.first, file.value.second);
  // An empty text takes back what an earlier profile said.
  std::erase_if(policy.files.home_files, [](const auto& file) { return file.second.empty(); });
}

nlohmann::ordered_json print_home_files(const policy::Policy& policy) {
  return policy.files.home_files;
}

}  // namespace cordon::config
