#include "cordon/sandbox/toolchains.hpp"

#include <algorithm>
#include <set>

#include "cordon/policy/path.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::sandbox {
namespace {

using policy::is_within;
using policy::join;

void show_installation(Survey& survey, std::string_view path) {
  const std::optional<std::string> shown = survey.show(path);
  if (!shown) return;
  for (const std::string& secret : survey.defaults().prefix_secrets) {
    survey.restrict(Survey::Want::kSecret, join(*shown, secret));
  }
}

const policy::Toolchain* manager_of(Survey& survey, const std::string& directory) {
  for (const policy::Toolchain& toolchain : survey.defaults().toolchains) {
    const std::optional<std::string> root = survey.expand(toolchain.root);
    if (!root) continue;
    const sys::Trace found = survey.trace(*root);
    if (found.error == 0 && is_within(directory, found.path) && !survey.is_too_wide(found.path)) {
      return &toolchain;
    }
  }
  return nullptr;
}

/// X/bin may belong to a project with secrets of its own, so all of X is shown only if it is marked
/// as an installation.
void show_prefix(Survey& survey, const std::string& bin) {
  const std::string prefix = policy::parent_of(bin);
  if (policy::name_of(bin) != "bin" || survey.is_too_wide(prefix)) return;
  if (std::ranges::any_of(survey.defaults().prefix_markers, [&](const std::string& marker) {
        return survey.trace(join(prefix, marker)).error == 0;
      })) {
    return show_installation(survey, prefix);
  }
  for (const std::string& part : survey.defaults().prefix_parts) survey.show(join(prefix, part));
}

bool is_system(Survey& survey, const std::string& directory) {
  return std::ranges::any_of(survey.defaults().system, [&](const std::string& system) {
    return is_within(directory, system);
  });
}

}  // namespace

void show_toolchains(Survey& survey, std::string_view search_path) {
  std::set<const policy::Toolchain*> managers;
  for (const std::string_view entry : sys::split(search_path, ':')) {
    if (!entry.starts_with('/')) continue;
    const sys::Trace found = survey.trace(entry);
    if (found.error != 0 || !found.is_directory() || survey.is_too_wide(found.path)) continue;
    // What lies in the workspace is the workspace's to show, or to withhold.
    if (survey.is_distrusted(found.path) || !survey.show(entry)) continue;

    if (const policy::Toolchain* manager = manager_of(survey, found.path)) {
      managers.insert(manager);
      // As in ~/.nvm/versions/node/v22.1.0/etc/npmrc.
      survey.restrict(Survey::Want::kSecret, join(policy::parent_of(found.path), "etc/npmrc"));
    } else if (!is_system(survey, found.path)) {
      show_prefix(survey, found.path);
    }
  }
  for (const policy::Toolchain* manager : managers) {
    for (const std::string& pattern : manager->show) {
      if (const auto path = survey.expand(pattern)) show_installation(survey, *path);
    }
  }
}

}  // namespace cordon::sandbox
