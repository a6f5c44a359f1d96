#include "withhold.hpp"

#include <strings.h>

#include <algorithm>

#include "cordon/policy/path.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/directory.hpp"

namespace cordon::view {
namespace {

using Want = Survey::Want;

constexpr std::size_t kMaxEntriesCompared = 10'000;

/// Why hiding a path that doesn't exist looks like a mistake, or "" if it doesn't.
std::string mistake_in(const sys::Trace& missing) {
  const std::string& rest = missing.rest;
  if (rest.find_first_of("*?$,") != std::string::npos) {
    return "it is one literal path, not a pattern, variable or list; name each path";
  }
  if (policy::trimmed(rest) != rest) return "it has a space at one end; remove that";
  if (rest.starts_with('"') || rest.starts_with('\''))
    return "the quotes are part of it; remove them";
  const std::string name = rest.substr(0, rest.find('/'));
  const auto entries = sys::list_directory(missing.path, kMaxEntriesCompared);
  for (const auto& entry : entries.value_or(std::vector<sys::DirectoryEntry>{})) {
    if (::strcasecmp(entry.name.c_str(), name.c_str()) == 0) {
      return "letter case counts; write " + entry.name;
    }
  }
  return {};
}

void hide(const policy::PathGrant& hidden, Survey& survey, View& view) {
  survey.restrict(Want::kHide, hidden.path);
  const sys::Trace found = survey.trace(hidden.path);
  std::string mistake = found.error == ENOENT ? mistake_in(found) : "";
  for (const char* own : {"/proc", "/dev", "/dev/pts"}) {
    if (found.error == 0 && found.path == own) mistake = "the sandbox has its own, and needs it";
  }
  if (mistake.empty()) return;
  view.gaps.push_back({"nothing is hidden by " + policy::in_quotes(hidden.path) + " (" +
                       hidden.origin + "): " + mistake});
}

void withhold_defaults(Survey& survey) {
  for (const std::string_view pattern : survey.defaults().secrets) {
    if (!survey.may_exist(pattern)) continue;
    if (const auto path = survey.expand(pattern)) survey.restrict(Want::kSecret, *path);
  }
  for (const std::string_view pattern : survey.defaults().caches) {
    if (!survey.may_exist(pattern)) continue;
    const sys::Trace found = survey.trace(survey.expand(pattern).value_or("/"));
    if (found.error == 0 && found.is_directory() && !survey.is_too_wide(found.path)) {
      survey.add({Want::kCache, found.path});
    }
  }
}

void protect_what_the_host_runs(Survey& survey, View& view) {
  for (const char* pattern : kGlobalGitConfigs) {
    if (auto path = survey.expand(pattern)) view.scope.git_configs.push_back(std::move(*path));
  }
  view.protected_paths = find_protected_paths(survey.defaults(), view.scope);
  for (const std::string& path : view.protected_paths.paths) survey.restrict(Want::kProtect, path);
  for (const std::string& gap : view.protected_paths.gaps) view.gaps.push_back({gap});
}

void protect_cordons_files(const ViewRequest& request, Survey& survey, const View& view) {
  const auto is_named = [&](const std::string& path) {
    return std::ranges::count(view.scope.named_by_rw, path) > 0;
  };
  for (const std::string& path : request.files.policy_files()) {
    if (!is_named(survey.trace(path).path)) survey.restrict(Want::kProtect, path);
  }
  // Not even --rw opens a report to the command. kRead outranks it, and kProtect doesn't.
  for (const std::string& path : request.guarded_files) {
    survey.add({is_named(path) ? Want::kRead : Want::kProtect, path, false, true});
  }
}

}  // namespace

void withhold(const ViewRequest& request, Survey& survey, View& view) {
  for (const policy::PathGrant& hidden : request.policy.files.hidden) hide(hidden, survey, view);
  withhold_defaults(survey);
  protect_what_the_host_runs(survey, view);
  protect_cordons_files(request, survey, view);
}

}  // namespace cordon::view
