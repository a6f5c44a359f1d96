#include <algorithm>

#include "command.hpp"
#include "cordon/config/paths.hpp"
#include "cordon/draft/commands.hpp"
#include "cordon/draft/session.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/path.hpp"

namespace cordon::cli {
namespace {

constexpr std::string_view kOptions = "Options";
constexpr Flag kDirectory{"-C", "", "DIR", "Act as if started in DIR", kOptions};
constexpr Flag kDraft{"--draft", "", "NAME", "This draft of the workspace, not the default one",
                      kOptions};
constexpr Flag kJson{"--json", "", "", "Answer in JSON", kOptions};

/// By the rule of the setting that makes a draft.
std::string checked_name(const std::string& name) {
  config::Layer layer;
  std::ranges::find(config::keys(), "draft", &config::Key::name)->field.read(layer, {name});
  return name;
}

draft::Request request_of(const Arguments& arguments) {
  draft::Request request{.here = config::Surroundings::current(),
                         .json = arguments.has(kJson.name)};
  const config::Surroundings& here = request.here;
  request.directory = config::follow_links(config::absolute_path(
      arguments.last(kDirectory.name).value_or("."), here.directory, here.home));
  request.name =
      checked_name(arguments.last(kDraft.name).value_or(std::string(draft::kDefaultName)));
  return request;
}

draft::Request request_with_paths(const Arguments& arguments) {
  draft::Request request = request_of(arguments);
  for (const std::string& operand : arguments.operands) {
    if (operand.empty()) throw policy::Invalid("a PATH is empty; leave it out to mean everything");
    // The shell has expanded ~ already, so what is left of one is a file's name.
    std::string path = config::absolute_path(operand.starts_with('/') ? operand : "./" + operand,
                                             request.directory, request.here.home);
    // An absolute path may reach the workspace through a link. One in it is a change like others.
    if (operand.starts_with('/') && path != "/" && !policy::is_within(path, request.directory))
      path = policy::join(config::follow_links(policy::parent_of(path)), policy::name_of(path));
    request.paths.push_back(std::move(path));
  }
  return request;
}

int diff(const Arguments& arguments) {
  if (arguments.has("--stat") && arguments.has(kJson.name))
    throw policy::Invalid("--stat and --json contradict each other; keep one");
  return draft::diff(request_with_paths(arguments), arguments.has("--stat"));
}

int apply(const Arguments& arguments) {
  return draft::apply(
      request_with_paths(arguments),
      {.with_protected = arguments.has("--protected"), .force = arguments.has("--force")});
}

int drafts(const Arguments& arguments) {
  draft::Request request = request_of(arguments);
  const std::vector<std::string>& words = arguments.operands;
  if (words.empty() && !arguments.has(kDirectory.name)) return draft::list_drafts(request);
  if (words.size() != 2 || words.front() != "rm" || request.json) {
    throw policy::Invalid(
        "write `cordon drafts [--json]` to list them all, or `cordon drafts rm NAME [-C DIR]`");
  }
  request.name = checked_name(words.back());
  return draft::remove_draft(request);
}

}  // namespace

Command diff_command() {
  return {
      .name = "diff",
      .operands = "[PATH...]",
      .summary = "Show what --workspace review has kept in the draft",
      .examples =
          "cordon diff\n"
          "cordon diff --stat --draft fix\n"
          "cordon diff src > changes.patch\n",
      .flags = {{"--stat", "", "", "List the changes, one a line", kOptions},
                kJson,
                kDraft,
                kDirectory},
      .main = diff,
  };
}

Command apply_command() {
  return {
      .name = "apply",
      .operands = "[PATH...]",
      .summary = "Carry the draft's changes out on your files",
      .examples =
          "cordon apply\n"
          "cordon apply src docs\n"
          "cordon apply --protected .vscode\n",
      .flags = {{"--protected", "", "",
                 "Also apply hooks, settings and repositories, which programs outside may run",
                 kOptions},
                {"--force", "", "", "Overwrite files that you have changed meanwhile", kOptions},
                kJson,
                kDraft,
                kDirectory},
      .main = apply,
  };
}

Command discard_command() {
  return {
      .name = "discard",
      .operands = "[PATH...]",
      .summary = "Drop the draft's changes",
      .examples =
          "cordon discard\n"
          "cordon discard package-lock.json\n",
      .flags = {kJson, kDraft, kDirectory},
      .main =
          [](const Arguments& arguments) { return draft::discard(request_with_paths(arguments)); },
  };
}

Command drafts_command() {
  return {
      .name = "drafts",
      .operands = "[rm NAME]",
      .summary = "List the drafts, or delete one with its copy of the workspace",
      .examples =
          "cordon drafts\n"
          "cordon drafts rm default -C ~/old-project\n",
      .flags = {kJson, kDirectory},
      .main = drafts,
  };
}

}  // namespace cordon::cli
