#include "user_settings.hpp"

#include <algorithm>

#include "cordon/policy/path.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/split.hpp"
#include "cordon/view/kept_home.hpp"
#include "inside.hpp"

namespace cordon::view {
namespace {

using Needs = carry::Caveat::Needs;
using Want = Survey::Want;

constexpr std::size_t kMaxFileSize = std::size_t{1} << 20;
constexpr std::size_t kMaxPathsChecked = 32;

}  // namespace

std::optional<std::string> UserSettings::locate(const File& file,
                                                const policy::Environment& variables) const {
  for (const std::string_view place : file.places) {
    const std::size_t end = std::min(place.find('/'), place.size());
    const std::string rest(place.substr(end));
    if (place.starts_with('~')) return survey_.home() + rest;
    const auto variable = variables.find(place.substr(1, end - 1));
    if (variable == variables.end() || variable->second.empty()) continue;
    const std::string path = variable->second + rest;
    if (path.starts_with("~/")) return lexical_path(survey_.home(), path.substr(2));
    return lexical_path(request_.policy.files.directory, path);
  }
  return std::nullopt;
}

void UserSettings::read_file(const carry::Tool& tool, std::string_view entry) {
  const std::vector<std::string_view> words = sys::split(entry, ' ');
  File file{.tool = &tool, .format = words.front(), .places = {words.begin() + 1, words.end()}};
  const std::optional<std::string> path = locate(file, request_.caller);
  if (!path || (*path == survey_.expand(words.back()) && !survey_.may_exist(words.back()))) return;
  file.source = survey_.trace(*path);
  const std::string& real = file.source.path;
  if (file.source.error != 0 || !S_ISREG(file.source.status.st_mode)) return;
  if (survey_.is_under(Want::kHide, real) || survey_.is_under(Want::kHide, *path)) return;

  try {
    // Even one that stays in its tree could lead to a secret there.
    if (const sys::Trace::Link* link = survey_.distrusted_link(file.source)) {
      view_.notes.push_back("the settings in " + *path + " don't apply inside: " + link->path +
                            " is a link, and a sandboxed command could have planted it");
      return;
    }
    file.original =
        request_.files.read(*path, hostfs::HostFiles::Use::kInput, "read " + *path, kMaxFileSize);
    file.carried = carry::carry_file(tool, file.format, file.original);
  } catch (const sys::SetupError& error) {
    file.fault = error.cause();
  } catch (const carry::Unreadable& error) {
    file.fault = error.what();
  }
  // A listed secret is hidden already, unless the user has named its directory.
  if (file.carried && file.carried->had_credentials && !survey_.is_under(Want::kSecret, real) &&
      !policy::is_within(real, view_.workspace)) {
    survey_.restrict(Want::kSecret, real);
  }
  files_.push_back(std::move(file));
}

void UserSettings::read() {
  for (const carry::Tool& tool : carry::tools()) {
    for (const std::string_view entry : sys::split(tool.files, '\n')) read_file(tool, entry);
  }
}

void UserSettings::add_caveats(const carry::Tool& tool, const carry::Carried& carried,
                               const std::string& name, const std::string& flag,
                               const policy::Environment& inside) {
  const auto add = [&](std::string text, Needs needs, const std::set<std::string>& hosts) {
    view_.caveats.push_back({std::move(text), std::string(tool.programs), needs, hosts});
  };
  if (carried.had_credentials) {
    add("the credentials in " + name +
            " stayed outside; if the registry needs them, hand them over with " + flag,
        Needs::kFailureOnline, carried.locked_hosts);
  }
  for (const std::string& variable : carried.variables) {
    if (variable == "HOME" || inside.contains(variable) || !request_.caller.contains(variable))
      continue;
    add(name + " uses $" + variable + ", which isn't set inside; add -e " + variable,
        Needs::kNothing, carried.hosts);
  }
  std::size_t checked = 0;
  for (const std::string& path : carried.paths) {
    if (++checked > kMaxPathsChecked) break;
    const sys::Trace found = survey_.trace(survey_.expand(path).value_or("/"));
    if (found.error != 0 || survey_.is_too_wide(found.path) || is_in_view(view_.plan, found))
      continue;
    add(name + " names " + path + ", which is out of view; add --ro " + path, Needs::kNothing,
        carried.hosts);
  }
}

void UserSettings::place_file(const File& file, const policy::Environment& inside) {
  const std::optional<std::string> wanted = locate(file, inside);
  if (!wanted) return;
  const std::string& source = file.source.path;
  const std::optional<std::string> place = own_place(view_.plan, *wanted);
  if (is_in_view(view_.plan, source)) {
    // The user shares the file itself, though the tool may look for it elsewhere.
    if (place && !file.original.empty()) view_.files.emplace(*place, file.original);
    return;
  }
  const std::string flag = "--ro " + source;
  const bool has_settings = file.carried && !file.carried->text.empty();
  if (!file.carried || (has_settings && !place)) {
    view_.notes.push_back("the settings in " + source + " don't apply inside: " +
                          (file.carried ? *wanted + " is in a shared directory" : file.fault) +
                          "; to share the whole file, add " + flag);
    return;
  }
  // Only now is it known which variables the command has.
  const carry::Carried carried =
      file.carried->had_credentials && place
          ? carry::carry_file(*file.tool, file.format, file.original, inside)
          : *file.carried;
  if (!carried.text.empty() && view_.files.emplace(*place, carried.text).second && view_.kept_home)
    view_.kept_home->add_settings(*place);
  add_caveats(*file.tool, carried, source, flag, inside);
}

void UserSettings::place(const policy::Environment& inside) {
  for (const File& file : files_) place_file(file, inside);
  for (const carry::Tool& tool : carry::tools()) {
    for (const auto& [name, carried] : carry::carry_variables(tool, request_.caller)) {
      if (inside.contains(name) || view_.variables.contains(name)) continue;
      if (!carried.text.empty()) view_.variables[name] = carried.text;
      add_caveats(tool, carried, name, "-e " + name, inside);
    }
  }
}

}  // namespace cordon::view
