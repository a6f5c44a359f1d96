#include "home_view.hpp"

#include <dirent.h>

#include <algorithm>
#include <memory>

#include "cordon/policy/path.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/view/kept_home.hpp"
#include "inside.hpp"

namespace cordon::view {
namespace {

using policy::is_within;
using policy::join;
using Want = Survey::Want;

/// Each entry of a home directory that is shown by itself costs a mount.
constexpr std::size_t kMaxHomeEntries = 1024;

bool home_is_hidden(const ViewRequest& request, Survey& survey) {
  return std::ranges::any_of(request.policy.files.hidden, [&](const policy::PathGrant& hidden) {
    const sys::Trace found = survey.trace(hidden.path);
    return found.error == 0 && is_within(survey.home(), found.path);
  });
}

void show_entry(Survey& survey, const sys::DirectoryEntry& entry, Want want) {
  const std::string path = join(survey.home(), entry.name);
  if (entry.type != DT_LNK) {
    const bool remote = std::ranges::count(survey.remote_mounts(), path) > 0;
    survey.add({want, path, entry.type == DT_DIR, !remote});
  } else if (const sys::Trace found = survey.trace(path); !found.links.empty()) {
    survey.add({Want::kLink, path, false, false, found.links.front().target});
  }
}

}  // namespace

bool keeps_whole_home(const View& view) { return view.kept_home && view.kept_home->is_whole(); }

void add_lasting_home(const ViewRequest& request, Survey& survey, View& view) {
  if (request.policy.home)
    view.kept_home = std::make_shared<KeptHome>(request, survey.identity(), view);
  if (keeps_whole_home(view))
    survey.add({Want::kPrivate, survey.home(), true, true, view.kept_home->directory("", view)});
  for (const auto& [name, source] : request.home_directories) {
    survey.add({view.kept_home ? Want::kPrivate : Want::kWrite, join(survey.home(), name), true,
                true, view.kept_home ? view.kept_home->directory(name, view) : source});
  }
}

void add_home_files(const ViewRequest& request, View& view) {
  for (const auto& [name, text] : request.policy.files.home_files) {
    const std::string path = join(view.real_home, name);
    if (own_place(view.plan, path) != path) {
      view.notes.push_back("the profile's ~/" + name + " doesn't apply: that place is shared");
      continue;
    }
    view.files[path] = text;
    if (view.kept_home) view.kept_home->add_settings(path);
  }
}

void show_callers_home(const ViewRequest& request, Survey& survey, View& view,
                       const std::vector<std::string>& granted) {
  const bool is_kept = keeps_whole_home(view);
  const auto reaches_in = [&](const std::string& tree) {
    return (is_kept || tree != survey.home()) && is_within(survey.home(), tree);
  };
  if (std::ranges::none_of(granted, reaches_in) || home_is_hidden(request, survey)) return;
  const auto entries = sys::list_directory(survey.home(), kMaxHomeEntries);
  if (!entries) return;
  const bool too_many = entries->size() == kMaxHomeEntries;
  bool writable = std::ranges::any_of(view.scope.trees, reaches_in);
  if (!is_kept && (writable || too_many))
    return survey.grant(writable ? Want::kWrite : Want::kRead, survey.trace(survey.home()), true);
  if (too_many) {
    throw sys::SetupError("show " + survey.home() + " in the home " + view.kept_home->name(),
                          "it has too many entries", "share only what you need of it");
  }

  for (const policy::PathGrant& named : request.policy.files.read_only) {
    const std::string path = survey.trace(named.path).path;
    const auto is_nearer = [&](const std::string& tree) {
      return reaches_in(tree) && tree.size() > path.size();
    };
    if (reaches_in(path) && std::ranges::none_of(view.scope.trees, is_nearer)) writable = false;
  }
  if (writable) {
    view.notes.push_back("HOME is the home " + view.kept_home->name() +
                         ", so dot files and new files directly in " + survey.home() +
                         " stay there; to write to your own, add --home none");
  }
  // Entry by entry, so that HOME stays a directory that tools can write to. A kept home has dot
  // files of its own.
  for (const sys::DirectoryEntry& entry : *entries) {
    if (is_kept && entry.name.starts_with('.')) continue;
    show_entry(survey, entry, Want::kShow);
    // Unlike kShow, kWrite would outrank the wish to hide a secret.
    if (writable && !survey.is_under(Want::kSecret, join(survey.home(), entry.name)) &&
        !survey.is_under(Want::kProtect, join(survey.home(), entry.name))) {
      show_entry(survey, entry, Want::kWrite);
    }
  }
}

}  // namespace cordon::view
