#include "cordon/config/resolve.hpp"

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <set>
#include <utility>

#include "cordon/config/keys.hpp"
#include "cordon/config/paths.hpp"
#include "cordon/config/profile.hpp"
#include "cordon/config/text_file.hpp"
#include "cordon/sys/file.hpp"
#include "home.hpp"
#include "resolve_steps.hpp"

namespace cordon::config {
namespace {

namespace fs = std::filesystem;
using policy::Invalid;

std::string checked_workspace(const Setting<std::string>& asked, const Surroundings& here) {
  const std::string path = absolute_path(asked.value, here.directory, here.home);
  const std::string setting = cite("directory", asked.value, asked.origin);
  std::error_code error;
  std::string real = fs::canonical(path, error);
  if (!error && !fs::is_directory(real, error)) {
    error = std::make_error_code(std::errc::not_a_directory);
  }
  if (error) throw Invalid("cannot work in " + setting + ": " + error.message());
  const sys::Trace trace = sys::Tracer().trace(path);
  if (const sys::Trace::Link* link = here.files->escaping_link(trace)) {
    throw Invalid("cannot work in " + setting + ": a link leads from " + link->path + " to " +
                  real + "; name that directory itself if you mean it");
  }
  return real;
}

void choose_workspace(Layer& request, const Surroundings& here) {
  if (request.directory) {
    request.directory->value = checked_workspace(*request.directory, here);
  } else {
    request.directory = {here.directory, "the current directory"};
  }
  request.start = request.directory->value;
  if (!request.repo || !request.repo->value) return;
  const auto [top, doubt] = enclosing_repository(request.start, here);
  if (top != request.start) request.directory = {top, request.repo->origin};
  if (doubt.empty()) return;
  request.notes.push_back(cite("repo", "", request.repo->origin) + " has no effect: " + doubt);
}

/// Naming a draft asks for --workspace review, and a later choice of another mode drops the name.
void choose_draft(Layer& request, const Layers& layers) {
  for (const Layer& layer : std::views::reverse(layers)) {
    if (layer.workspace) break;
    if (!layer.draft) continue;
    request.workspace = {policy::WorkspaceMode::kReview, layer.draft->origin};
    break;
  }
  if (request.workspace_mode() != policy::WorkspaceMode::kReview) request.draft.reset();
}

/// Relative paths start where the command does, so that adding --repo changes the meaning of none.
void make_absolute(Layer& request, const Surroundings& here) {
  for (auto* grants : {&request.read_only, &request.read_write, &request.discarded,
                       &request.sockets, &request.devices}) {
    for (policy::PathGrant& grant : *grants) {
      grant.path = absolute_path(grant.path, request.start, here.home);
    }
  }
  for (const policy::PathGrant& grant : std::exchange(request.hidden, {})) {
    hide_from_each(request, grant, request.start, here);
  }
  for (Setting<std::string>& program : request.programs) {
    if (program.value.find('/') == std::string::npos) continue;
    program.value = absolute_path(program.value, request.start, here.home);
  }
}

/// Throws SetupError if a file was opened through a link that these paths make suspect.
void note_writable_trees(const Layer& request, const Surroundings& here) {
  here.distrust_workspace(request.directory->value);
  for (const policy::PathGrant& grant : request.read_write) {
    if (const auto real = sys::real_path(grant.path)) here.files->distrust(*real);
  }
  for (const policy::PathGrant& grant : request.hidden) {
    if (const auto real = sys::real_path(grant.path)) here.files->withhold(*real);
  }
}

/// Policies name this host whole, as `cordon learn` writes it, under ceilings that extend `go`.
void grant_go_storage_whole(Layer& grants) {
  const auto is_storage = [](const policy::Rule& rule) {
    return rule.origin == "profile go" && rule.narrows();
  };
  const auto found = std::ranges::find_if(grants.rules, is_storage);
  if (found == grants.rules.end()) return;
  *found = {.host = found->host, .ports = {{80, 80}, {443, 443}}, .origin = found->origin};
}

policy::Policy policy_of(Layer& request) {
  policy::Policy policy{.notes = std::move(request.notes)};
  for (const Key& key : keys()) {
    const bool applies = key.applies(policy.network.mode, !policy.network.publish.empty());
    if (applies && key.field.store != nullptr) key.field.store(request, policy);
  }
  if (request.start != policy.files.directory) policy.files.start = request.start;
  policy.network.learns_paths = request.learns_paths;
  policy.network.check();
  return policy;
}

}  // namespace

void hide_from_each(Layer& request, const policy::PathGrant& grant, const std::string& base,
                    const Surroundings& here) {
  std::set<std::string> seen;
  for (const std::string& from : {base, request.directory->value, request.start}) {
    const std::string path = absolute_path(grant.path, from, here.home);
    if (seen.insert(path).second) request.hidden.push_back({path, grant.origin, grant.optional});
  }
}

std::vector<Ceiling> load_ceilings(const std::vector<std::string>& files,
                                   const Surroundings& surroundings) {
  std::vector<std::string> paths = files;
  const std::string system = surroundings.system_config + "/ceiling.json";
  // Skipped only if it certainly doesn't exist: one that can't be read stops the launch.
  std::error_code ignored;
  if (fs::symlink_status(system, ignored).type() != fs::file_type::not_found) {
    paths.insert(paths.begin(), system);
  }
  std::vector<Ceiling> ceilings;
  for (const std::string& path : paths) {
    // The user's own profiles must not redefine a name that the operator's file extends.
    const Surroundings operators{.home = surroundings.home,
                                 .system_config = surroundings.system_config,
                                 .files = surroundings.files};
    const JsonValue document =
        JsonValue::parse(read_text(*surroundings.files, path, "ceiling"), path);
    ceilings.push_back({"the ceiling " + path, merged(read_profile(document, operators))});
    grant_go_storage_whole(ceilings.back().grants);
  }
  return ceilings;
}

ResolvedPolicy resolve(const Layers& layers, const std::vector<Ceiling>& ceilings,
                       const Surroundings& surroundings, const CiLayer& ci) {
  refuse_ineffective(layers);
  Layer request = merged(layers);
  choose_workspace(request, surroundings);
  choose_draft(request, layers);
  choose_home(request);
  make_absolute(request, surroundings);
  join_secrets(request, surroundings);
  // The first ceiling has the last word, also on what the later ones filled in.
  for (const Ceiling& ceiling : std::views::reverse(ceilings)) {
    apply_ceiling(request, ceiling, surroundings);
  }

  CiLayer last = ci;
  last.withheld.merge(drop_idle_secrets(request, surroundings));
  drop_pointless_rules(request);
  note_writable_trees(request, surroundings);
  bound_untrusted_path(request, surroundings);
  note_unpassed_variables(request, surroundings);
  policy::Policy policy = policy_of(request);
  note_caps(policy.limits, ceilings);
  apply_ci_layer(policy, last, surroundings);
  add_linked_repository(policy, ceilings, surroundings);
  // Whoever has set filesystem.repo, even to false, knows of it.
  std::string repo_hint = request.repo ? "" : offer_repository(policy, ceilings, surroundings);
  const auto kept = std::make_shared<const std::vector<Ceiling>>(ceilings);
  const auto against_rule = [kept](const policy::Rule& rule) {
    const Ceiling* ceiling = ceiling_against_rule(rule, *kept);
    return ceiling == nullptr ? "" : ceiling->name;
  };
  const auto against_hint = [against_rule](const policy::Destination& to, policy::Reason reason) {
    const std::optional<policy::Rule> rule = policy::allowing_rule(to, reason);
    return rule ? against_rule(*rule) : "";
  };
  return {std::move(policy),
          surroundings,
          kept,
          against_rule,
          against_hint,
          std::move(repo_hint),
          request.synthetic_range.has_value()};
}

std::string workspace_of(const Layers& layers, const Surroundings& surroundings) {
  for (const Layer& layer : std::views::reverse(layers)) {
    if (!layer.directory) continue;
    return follow_links(
        absolute_path(layer.directory->value, surroundings.directory, surroundings.home));
  }
  return surroundings.directory;
}

}  // namespace cordon::config
