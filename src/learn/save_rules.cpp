#include "cordon/learn/save_rules.hpp"

#include "cordon/config/keys.hpp"
#include "cordon/config/profile.hpp"
#include "cordon/config/text_file.hpp"
#include "cordon/hostfs/output_file.hpp"
#include "cordon/learn/rules.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::learn {

std::size_t save_rules(const std::string& path, std::map<std::string, std::set<std::string>> rules,
                       const config::Surroundings& here) {
  const auto rules_of = [&](const std::string& text) {
    return config::merged(config::read_profile(config::JsonValue::parse(text, path), here)).rules;
  };
  const hostfs::OutputFile file(here.files.get(), path, "the profile", /*may_be_policy=*/true);
  std::size_t added = 0;
  try {
    file.update(config::kMaxFileBytes, [&](std::string text) {
      if (policy::trimmed(text).empty()) text = "{\n  \"version\": 1\n}\n";
      for (const policy::Rule& rule : rules_of(text)) {
        if (rule.secret.empty()) rules[std::string(config::key_of(rule.kind))].erase(rule.text());
      }
      for (const auto& [key, missing] : rules) {
        if (!missing.empty()) text = with_rules(std::move(text), key, missing);
        added += missing.size();
      }
      rules_of(text);  // Never write what wouldn't load.
      return text;
    });
  } catch (const std::exception&) {
    file.remove_if_unused();
    throw;
  }
  return added;
}

}  // namespace cordon::learn
