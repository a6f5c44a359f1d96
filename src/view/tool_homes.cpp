#include "tool_homes.hpp"

#include "cordon/carry/tools.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"
#include "cordon/view/kept_home.hpp"
#include "inside.hpp"

namespace cordon::view {
namespace {

using Want = Survey::Want;

constexpr std::size_t kMaxEntries = 256;

/// The defaults' secrets and caches outrank these wishes. Dot files are the tool's locks.
void show_entries(Survey& survey, const std::string& directory, bool owned) {
  const auto entries = sys::list_directory(directory, kMaxEntries);
  for (const auto& entry : entries.value_or(std::vector<sys::DirectoryEntry>{})) {
    if (entry.name.starts_with('.')) continue;
    const std::string path = policy::join(directory, entry.name);
    if (entry.type != DT_LNK) {
      survey.add({Want::kShow, path, entry.type == DT_DIR, owned});
    } else if (const auto target = sys::read_link(path)) {
      survey.add({Want::kLink, path, false, false, *target});
    }
  }
}

}  // namespace

bool make_tool_homes_writable(Survey& survey, View& view, policy::Environment& inside) {
  bool changed = false;
  for (const bool is_home : {true, false}) {
    for (const std::string_view name :
         sys::split(is_home ? carry::home_variables() : carry::cache_variables(), '\n')) {
      const auto variable = inside.find(name);
      if (variable == inside.end() || !variable->second.starts_with('/')) continue;
      const sys::Trace found = survey.trace(variable->second);
      const std::string path = lexical_path(found.path, found.rest);
      const policy::Mount& holder = holder_of(view.plan, path);
      if (survey.is_too_wide(path) || survey.distrusted_link(found) != nullptr) continue;
      if (holder.writable) continue;
      const std::string kept = ".cache/cordon/" + variable->first;
      if (found.error != 0 || !found.is_directory() || survey.is_under(Want::kHide, path) ||
          survey.is_under(Want::kSecret, path)) {
        // There is nothing to mount on, or nothing to show.
        variable->second = view.variables[variable->first] =
            view.kept_home ? policy::join(view.home, kept) : "/tmp/" + variable->first;
      } else {
        survey.grant(Want::kPrivate, found, false);
        if (view.kept_home)
          survey.add({Want::kPrivate, path, true, true, view.kept_home->directory(kept, view)});
        if (is_home && is_in_view(view.plan, path)) show_entries(survey, path, holder.owned);
        changed = true;
      }
    }
  }
  return changed;
}

}  // namespace cordon::view
