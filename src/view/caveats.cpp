#include "cordon/view/caveats.hpp"

#include <unistd.h>

#include <algorithm>

#include "cordon/git/config.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/exit_codes.hpp"
#include "cordon/sys/split.hpp"
#include "inside.hpp"
#include "unmapped_ids.hpp"

namespace cordon::view {
namespace {

/// /usr/bin is too large to follow before each launch.
std::optional<std::string> explain_system_link(const View& view) {
  sys::Tracer tracer = local_tracer(view.scope.remote_mounts);
  for (const auto& entry :
       sys::list_directory("/usr/bin").value_or(std::vector<sys::DirectoryEntry>{})) {
    if (entry.type != DT_LNK) continue;
    const std::string path = "/usr/bin/" + entry.name;
    const sys::Trace found = tracer.trace(path);
    if (found.error == 0 && S_ISREG(found.status.st_mode) && !is_in_view(view.plan, found.path)) {
      return path + " leads to " + found.path + ", which is out of view; to use it, add --ro " +
             policy::parent_of(found.path);
    }
  }
  return std::nullopt;
}

/// A file that is shared by itself is a mount point.
std::optional<std::string> explain_shared_file(const View& view) {
  for (const auto& [path, id, writable] : view.mounted_files) {
    if (writable && std::ranges::count(view.command_words, policy::name_of(path)) > 0) {
      return path + " is shared as a single file, so replacing or removing it fails with " +
             "\"Device or resource busy\"; for that, add --rw " + policy::parent_of(path);
    }
  }
  return std::nullopt;
}

std::optional<std::string> explain_local_remote(const View& view) {
  if (view.git.config_copies.empty() || std::ranges::count(view.command_words, "git") == 0)
    return std::nullopt;
  const git::Config config = git::Config::parse(view.git.files.at(view.git.config_copies[0].copy));
  for (const git::Config::Setting& setting : config.settings()) {
    if (setting.section != "remote" || !setting.name.ends_with("url")) continue;
    const std::string_view url = setting.value;
    const sys::Trace found =
        local_tracer(view.scope.remote_mounts)
            .trace(git::config_path(url.substr(url.starts_with("file://") ? 7 : 0), view.workspace,
                                    view.home));
    const auto has = [&](const char* name) {
      return ::access(policy::join(found.path, name).c_str(), F_OK) == 0;
    };
    if (found.error == 0 && (has("objects") || has(".git")) && !is_in_view(view.plan, found.path)) {
      return "git's remote " + setting.subsection + " is out of view; if it is your repository, " +
             "add --ro " + found.path + ", or --rw to push";
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> caveats_for(const View& view, const carry::RunFacts& run) {
  constexpr std::size_t kMaxLines = 5;
  std::vector<std::string> lines;
  const auto is_named = [&](const carry::Caveat& caveat) {
    const std::vector<std::string_view> programs = sys::split(caveat.programs, '\n');
    return std::ranges::find_first_of(programs, view.command_words) != programs.end();
  };
  // Several tools may use one registry, and the one that the command names is the one that did.
  const bool names_a_tool = std::ranges::any_of(view.caveats, [&](const carry::Caveat& caveat) {
    return !caveat.hosts.empty() && is_named(caveat) && caveat.matters(run, view.command_words);
  });
  for (const carry::Caveat& caveat : view.caveats) {
    if (!caveat.matters(run, view.command_words) || (names_a_tool && !is_named(caveat))) continue;
    if (!caveat.unless_in_view.empty() && is_in_view(view.plan, caveat.unless_in_view)) continue;
    if (lines.size() < kMaxLines && std::ranges::count(lines, caveat.text) == 0) {
      lines.push_back(caveat.text);
    }
  }
  for (const auto explain : {explain_unmapped_file, explain_shared_file, explain_local_remote}) {
    if (auto line = run.status != 0 ? explain(view) : std::nullopt)
      lines.push_back(std::move(*line));
  }
  if (auto line = run.status == sys::kExitNotFound ? explain_system_link(view) : std::nullopt) {
    lines.push_back(std::move(*line));
  }
  return lines;
}

}  // namespace cordon::view
