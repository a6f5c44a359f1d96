#include "cordon/git/config_changes.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "cordon/git/config.hpp"
#include "cordon/policy/text.hpp"
#include "keys.hpp"

namespace cordon::git {
namespace {

using Setting = Config::Setting;
using ByKey = std::map<std::string, std::vector<Setting>>;

constexpr std::size_t kMaxValue = 4096;
constexpr std::size_t kMaxChangedKeys = 1000;

ByKey by_key(const Config& config) {
  ByKey settings;
  for (const Setting& setting : config.settings()) settings[setting.key()].push_back(setting);
  return settings;
}

/// Whether the setting is harmless in a repository whose other settings are `repository`.
bool may_keep(const Setting& setting, const ByKey& repository) {
  const std::string& value = setting.value;
  const auto is_odd = [&](char c) {
    return policy::is_control(c) && (c != '\n' || setting.name != "description");
  };
  if (!is_listed(KeyList::kKept, setting.key()) || policy::has(setting.section, '.') ||
      setting.subsection.size() + value.size() > kMaxValue || value.starts_with('-') ||
      std::ranges::any_of(value, is_odd) ||
      std::ranges::any_of(setting.subsection, policy::is_control)) {
    return false;
  }
  // git takes any other name for a path, and a push there runs that directory's hooks.
  if (setting.name.ends_with("remote"))
    return value == "." || repository.contains("remote." + value + ".url");
  if (setting.name == "update") return !value.starts_with('!');
  return setting.name != "url" || value.find("::") == std::string::npos;
}

/// Where to cut to remove text[begin, end): its whole line, if it has that to itself.
std::pair<std::size_t, std::size_t> line_of(std::string_view text, std::size_t begin,
                                            std::size_t end) {
  const std::size_t before = begin == 0 ? 0 : text.find_last_not_of(" \t", begin - 1) + 1;
  const std::size_t after = std::min(text.find_first_not_of(" \t\r", end), text.size());
  const bool alone =
      (before == 0 || text[before - 1] == '\n') && (after == text.size() || text[after] == '\n');
  return alone ? std::pair(before, std::min(after + 1, text.size())) : std::pair(begin, end);
}

/// Gives `key` exactly `values`, which may be none.
void set_key(std::string& text, const std::string& key, const std::vector<Setting>& values) {
  const Config config = Config::parse(text);
  std::map<std::size_t, std::size_t, std::greater<>> cuts;
  std::set<std::size_t> headers_in_use;
  for (const Setting& setting : config.settings()) {
    if (setting.key() != key) headers_in_use.insert(setting.header.first);
  }
  for (const Setting& setting : config.settings()) {
    if (setting.key() != key) continue;
    cuts.insert(line_of(text, setting.place.first, setting.place.second));
    if (!headers_in_use.contains(setting.header.first)) {
      cuts.insert(line_of(text, setting.header.first, setting.header.second));
    }
  }
  for (const auto& [begin, end] : cuts) text.erase(begin, end - begin);
  if (values.empty()) return;

  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  const Config rest = Config::parse(text);
  const bool continues = !rest.settings().empty() &&
                         rest.settings().back().in_section_of(values[0]) &&
                         text.find('[', rest.settings().back().place.second) == std::string::npos;
  const std::string added = config_text(values);
  text += continues ? added.substr(added.find('\n') + 1) : added;
}

/// Any other spelling might read otherwise to git than it does here.
bool is_as_git_writes(const Config& config, std::string_view text) {
  return policy::lower_case(config_text(config.settings())) == policy::lower_case(text);
}

}  // namespace

Merged merge_changes(std::string_view given, std::string_view left, std::string_view current) {
  const Config config_left = Config::parse(left);
  const Config config_given = Config::parse(given);
  ByKey before = by_key(config_given);
  ByKey after = by_key(config_left);
  const ByKey host = by_key(Config::parse(current));

  Merged merged{std::string(current)};
  std::set<std::string> seen;
  std::size_t changed = 0;
  for (const Config* config : {&config_left, &config_given}) {
    for (const Setting& setting : config->settings()) {
      const std::string key = setting.key();
      if (!seen.insert(key).second || config_text(before[key]) == config_text(after[key])) continue;
      const auto harmless = [&](const Setting& value) { return may_keep(value, host); };
      // A submodule that the user has already keeps its source.
      const bool redirects = setting.name == "url" && !after[key].empty() && !before[key].empty();
      if (is_listed(KeyList::kKept, key) && std::ranges::all_of(after[key], harmless) &&
          !redirects && ++changed <= kMaxChangedKeys) {
        set_key(merged.text, key, after[key]);
      } else {
        merged.dropped.push_back(key);
      }
    }
  }
  return merged;
}

bool differs_harmlessly(std::string_view before, std::string_view after) {
  const Merged merged = merge_changes(before, after, before);
  if (!merged.dropped.empty()) return false;
  if (merged.text == after) return true;
  // git edits a line where it stands. The order of keys only matters around an include.
  const Config config = Config::parse(after);
  return is_as_git_writes(Config::parse(before), before) && is_as_git_writes(config, after) &&
         std::ranges::none_of(config.settings(), [](const Setting& setting) {
           return setting.section.starts_with("include");
         });
}

bool is_inert_config(std::string_view text,
                     const std::function<bool(const std::string&)>& is_commands) {
  const Config config = Config::parse(text);
  if (!is_as_git_writes(config, text)) return false;
  const ByKey all = by_key(config);
  return std::ranges::all_of(config.settings(), [&](const Setting& setting) {
    const std::string& value = setting.value;
    if (!is_listed(KeyList::kInert, setting.key())) return may_keep(setting, all);
    if (setting.name == "worktree") return is_commands(value);
    if (setting.name != "url") return true;
    if (value.starts_with('/')) return !is_commands(value);
    return value.find(':') <= value.find('/') && policy::has(value, ':') &&
           !value.starts_with('-') && !value.starts_with("file:") &&
           value.find("::") == std::string::npos;
  });
}

}  // namespace cordon::git
