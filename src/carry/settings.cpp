#include "cordon/carry/settings.hpp"

#include <fnmatch.h>
#include <strings.h>

#include <algorithm>
#include <initializer_list>

#include "cordon/policy/text.hpp"
#include "cordon/sys/split.hpp"
#include "formats.hpp"
#include "value.hpp"

namespace cordon::carry {
namespace {

/// Each is compared with every host.
constexpr std::size_t kMaxCredentials = 64;

/// The tools spell one key as ignore-scripts, ignoreScripts and IGNORE_SCRIPTS.
std::string folded(std::string_view name, std::string_view dropped) {
  std::string text = policy::lower_case(name);
  std::erase_if(text, [&](char c) { return policy::has(dropped, c); });
  return text;
}

/// In a file, "/" then parts the levels. A variable's name has no such mark.
std::vector<std::string> patterns_of(std::string_view list, bool for_variables) {
  std::vector<std::string> patterns;
  for (std::string_view key : sys::split(list, '\n')) {
    if (for_variables && key.starts_with("*.")) key.remove_prefix(2);
    patterns.push_back(folded(key, for_variables ? "-_." : "-_"));
    std::ranges::replace(patterns.back(), '.', '/');
  }
  return patterns;
}

bool is_listed(const std::vector<std::string>& patterns, const std::string& name) {
  std::string shape = name;
  std::ranges::replace_if(shape, policy::is_digit, '#');
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), (policy::has(pattern, '#') ? shape : name).c_str(),
                     FNM_PATHNAME) == 0;
  });
}

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return name.find(word) != name.npos; });
}

bool is_address(std::string_view name) {
  return mentions(name, {"proxy", "registry", "index", "url", "mirror"});
}

/// Only for telling the user: whatever isn't listed stays out, however it is named.
bool is_credential(std::string_view name, std::string_view value) {
  const bool is_login = name.starts_with("bundle") && policy::has(value, ':');
  return is_login ||
         mentions(name,
                  {"token", "password", "secret", "authident", "apikey", "bearer", "oauth"}) ||
         (name.ends_with("auth") && !name.ends_with("alwaysauth"));
}

/// As in "//npm.example/:_authToken=${TOKEN}". The registry's own path may hold a token too.
bool only_names_a_variable(const Key& key, std::string_view value,
                           const policy::Environment& inside) {
  value = policy::trimmed(value);
  if (key.size() != 1 || !value.starts_with("${") || !value.ends_with('}') ||
      !inside.contains(value.substr(2, value.size() - 3))) {
    return false;
  }
  const std::string name(key.front());
  Carried registry;
  clean_value("https:" + name.substr(0, name.rfind(':')), true, registry);
  return !registry.had_credentials;
}

std::string filter(std::string_view format, std::string_view text, const Keep& keep) {
  if (format == "json") return filter_json(text, keep);
  if (format == "toml") return filter_toml(text, keep);
  if (format == "yaml") return filter_yaml(text, keep);
  if (format == "xml") return filter_xml(text, keep);
  if (format == "npmrc") return filter_lines(text, {"=", ";#"}, keep);
  if (format == "ini") return filter_lines(text, {"=:", "", true}, keep);
  if (format == "words") return filter_lines(text, {" \t", "#"}, keep);
  return filter_lines(text, {"=", ""}, keep);
}

}  // namespace

Carried carry_file(const Tool& tool, std::string_view format, std::string_view text,
                   const policy::Environment& inside) {
  const std::vector<std::string> patterns =
      patterns_of(std::string(tool.keys).append("\n").append(tool.variables), false);
  Carried carried;
  std::vector<std::string> credentials;
  const auto keep = [&](const Key& key, std::string_view value) -> std::optional<std::string> {
    std::string name;
    for (const std::string& level : key) name += (name.empty() ? "" : "/") + folded(level, "-_./");
    if (is_listed(patterns, name)) return clean_value(value, is_address(name), carried);
    if (format == "npmrc" && is_credential(name, value) &&
        only_names_a_variable(key, value, inside)) {
      return std::string(value);
    }
    if (is_credential(name, value) && credentials.size() < kMaxCredentials)
      credentials.push_back(name);
    return std::nullopt;
  };
  carried.text = filter(format, text, keep);

  for (const std::string& name : credentials) {
    carried.had_credentials = true;
    // npm's keys name their registry, as in //npm.example/:_authToken.
    for (const std::string& host : carried.hosts) {
      if (!policy::has(name, ':') || mentions(name, {folded(host, "-_.")})) {
        carried.locked_hosts.insert(host);
      }
    }
  }
  return carried;
}

std::map<std::string, Carried> carry_variables(const Tool& tool,
                                               const policy::Environment& caller) {
  std::map<std::string, Carried> found;
  const auto take = [&](const std::string& name, const std::string& value) {
    Carried& carried = found[name];
    carried.text = clean_value(value, is_address(policy::lower_case(name)), carried);
  };
  for (const std::string_view prefix : sys::split(tool.prefixes, '\n')) {
    std::vector<std::string> patterns;
    for (const auto& [name, value] : caller) {
      if (::strncasecmp(name.c_str(), prefix.data(), prefix.size()) != 0) continue;
      if (patterns.empty()) patterns = patterns_of(tool.keys, true);
      const std::string key = folded(name.substr(prefix.size()), "-_./");
      // Without levels, "alias.*" and its like would match a name with any ending.
      if (is_credential(key, value)) {
        found[name].had_credentials = true;
      } else if (is_listed(patterns, key)) {
        take(name, value);
      }
    }
  }
  for (const std::string_view pattern : sys::split(tool.variables, '\n')) {
    const std::string_view start = pattern.substr(0, pattern.find('*'));
    for (auto entry = caller.lower_bound(start);
         entry != caller.end() && entry->first.starts_with(start); ++entry) {
      if (::fnmatch(std::string(pattern).c_str(), entry->first.c_str(), 0) == 0) {
        take(entry->first, entry->second);
      }
    }
  }
  return found;
}

bool is_carried(const std::string& name, const policy::Environment& caller) {
  return std::ranges::any_of(
      tools(), [&](const Tool& tool) { return !carry_variables(tool, caller)[name].text.empty(); });
}

}  // namespace cordon::carry
