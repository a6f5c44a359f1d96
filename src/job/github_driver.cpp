// One `run:` step of GitHub Actions. The files through which a step commands the runner are
// replaced by files in a scratch directory, which the runner never reads.

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "cordon/carry/tools.hpp"
#include "cordon/config/paths.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "github.hpp"
#include "launch.hpp"

namespace cordon::job {
namespace {

using Use = hostfs::HostFiles::Use;

constexpr const char* kCommandFiles[] = {"GITHUB_ENV",   "GITHUB_PATH",         "GITHUB_OUTPUT",
                                         "GITHUB_STATE", "GITHUB_STEP_SUMMARY", "GITHUB_ARTIFACTS"};
constexpr std::size_t kMaxFileBytes = std::size_t{16} << 20;
/// A shorter value may stand in a script by chance.
constexpr std::size_t kShortestSecret = 8;

/// Whether cordon carries a tool's settings in from the file that this variable names.
bool names_settings(const std::string& variable) {
  return std::ranges::any_of(carry::tools(), [&](const carry::Tool& tool) {
    return tool.files.find(" $" + variable + ' ') != std::string_view::npos;
  });
}

class GitHubStep {
 public:
  GitHubStep(const GitHubOptions& options, config::PolicySources& sources, Log& log)
      : options_(options), sources_(sources), here_(sources.surroundings), log_(log) {}

  Job job() {
    Step step{.name = variable("GITHUB_ACTION").value_or("step"), .command = options_.interpreter};
    if (step.command.empty()) step.command = {"bash", "--noprofile", "--norc", "-eo", "pipefail"};
    step.command.push_back(copy_script());

    // `working-directory` says where to start, not what to grant: an earlier step may have made it
    // a link to anywhere.
    const std::string start = here_.directory;
    const auto checkout = sys::real_path(variable("GITHUB_WORKSPACE").value_or(start));
    if (checkout && *checkout != start && !sources_.layers.back().directory) {
      here_.directory = *checkout;
      step.command.insert(step.command.begin(), {"env", "--chdir", start});
    }
    return {.name = variable("GITHUB_JOB").value_or("job"),
            .steps = {step},
            .sections = false,
            .ci = ci_layer()};
  }

  /// Hands over the named outputs, and says what else the step wrote that is ignored.
  void finish() const {
    if (options_.artifacts) hand_over_artifacts();
    hand_over_outputs();
    for (const std::string name : kCommandFiles) {
      if (name == "GITHUB_OUTPUT" || written_to(name).empty()) continue;
      if (name != "GITHUB_ARTIFACTS") {
        log_.say("ignored what the step wrote to $" + name + ": it must not steer the runner");
      } else if (!options_.artifacts) {
        log_.say("ignored what the step wrote to $" + name + "; allow it with --artifacts");
      }
    }
  }

 private:
  std::optional<std::string> variable(std::string_view name) const {
    const auto found = here_.environment.find(name);
    if (found == here_.environment.end() || found->second.empty()) return std::nullopt;
    return found->second;
  }

  /// The runner pastes ${{ secrets.NAME }} into the script, which the command can read.
  void refuse_pasted_secrets(const std::string& script) const {
    for (const policy::Secret& secret : config::merged(sources_.layers).secrets) {
      const std::string value = variable(secret.name).value_or("");
      if (value.size() < kShortestSecret || script.find(value) == std::string::npos) continue;
      throw policy::Invalid("the step's script holds the value of the secret " + secret.name +
                            "; write $" + secret.name + " there, and set it under env:");
    }
  }

  /// The original lies beside the runner's files and other steps' scripts.
  std::string copy_script() const {
    const std::string text = here_.files->read(
        options_.script, Use::kInput, "read the step's script " + options_.script, kMaxFileBytes);
    refuse_pasted_secrets(text);
    return add_file(policy::name_of(options_.script), text);
  }

  std::string add_file(std::string_view name, const std::string& text) const {
    std::string path = policy::join(step_files_, name);
    const sys::Fd file = sys::open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0, 0700);
    if (!file || !sys::write_all(file.get(), text)) sys::fail("write " + path);
    give_to_user(path, sources_.layers);
    return path;
  }

  /// The runner gives a step its own environment plus the workflow's, without saying which is
  /// which.
  std::vector<std::string> declared() const {
    if (!options_.declared_env) return {};
    const std::string path = "/proc/" + std::to_string(::getppid()) + "/environ";
    if (const auto runner = sys::read_file(path, AT_FDCWD, kMaxFileBytes)) {
      return declared_variables(here_.environment, *runner);
    }
    log_.say("cannot tell the step's env from the runner's own (" + path + ": " +
             sys::error_text(errno) + "); name each variable with -e NAME");
    return declared_variables(here_.environment, std::nullopt);
  }

  config::CiLayer ci_layer() const {
    config::CiLayer ci{.read_write = {{step_files_, "the step"}},
                       .hidden = {{scratch_.path(), "the step"}},
                       .pass = declared(),
                       .set = {{"RUNNER_TEMP", "/tmp"}}};
    const std::string workspace = config::workspace_of(sources_.layers, here_);
    for (const char* name : kCommandFiles) {
      // The actions toolkit refuses to write to a file that is missing.
      ci.set[name] = add_file(name, "");
      const std::optional<std::string> file = sys::real_path(variable(name).value_or(""));
      if (!file) continue;
      // The runner keeps every step's files in one directory.
      const std::string directory = policy::parent_of(*file);
      const bool apart = !policy::is_within(workspace, directory) && directory != "/tmp";
      ci.hidden.push_back({apart ? directory : *file, name});
    }
    give_to_user(step_files_, sources_.layers);
    if (options_.declared_env) show_runners_files(ci, workspace);
    follow_variables_into_temp(ci);
    return ci;
  }

  void show_runners_files(config::CiLayer& ci, const std::string& workspace) const {
    for (const std::string name :
         {"GITHUB_EVENT_PATH", "GITHUB_ACTION_PATH", "RUNNER_TOOL_CACHE"}) {
      std::string path = variable(name).value_or("");
      if (!path.starts_with('/')) continue;
      path = config::absolute_path(path, "/", here_.home);
      // An action in a subdirectory uses its repository's other files, at _actions/OWNER/NAME/REF.
      if (const std::size_t at = path.find("/_actions/"); at != std::string::npos) {
        std::size_t end = at;
        for (int parts = 0; parts < 3 && end != std::string::npos; ++parts)
          end = path.find('/', end + 1);
        path = path.substr(0, end);
      }
      // A local action is in view already, and an earlier step may have made it a link.
      const std::string checkout = variable("GITHUB_WORKSPACE").value_or(workspace);
      if (policy::is_within(path, checkout) || policy::is_within(path, workspace) ||
          here_.is_too_wide(path)) {
        continue;
      }
      ci.read_only.push_back({path, name, true});
    }
    // It lies among the hidden command files.
    if (const auto list = variable("GITHUB_ARTIFACTS_LIST")) {
      ci.set["GITHUB_ARTIFACTS_LIST"] =
          add_file("GITHUB_ARTIFACTS_LIST", sys::read_file(*list).value_or(""));
    }
  }

  /// Set-up actions leave files in $RUNNER_TEMP, and name them in a variable. Many hold
  /// credentials.
  void follow_variables_into_temp(config::CiLayer& ci) const {
    const std::optional<std::string> temp = variable("RUNNER_TEMP");
    if (!temp) return;
    const config::Layer policy = config::merged(sources_.layers);
    const auto is_shared = [&](const std::string& path) {
      const auto holds = [&](const policy::PathGrant& grant) {
        return policy::is_within(path,
                                 config::absolute_path(grant.path, here_.directory, here_.home));
      };
      return std::ranges::any_of(policy.read_only, holds) ||
             std::ranges::any_of(ci.read_only, holds) ||
             std::ranges::any_of(policy.read_write, holds);
    };
    for (const std::string& name : ci.pass) {
      const std::string path = variable(name).value_or("");
      std::error_code ignored;
      if (!path.starts_with(*temp + '/') || ci.set.contains(name) || policy.set.contains(name) ||
          !std::filesystem::is_regular_file(path, ignored) || is_shared(path)) {
        continue;
      }
      if (names_settings(name)) {
        // The view puts the harmless part of a tool's settings where the variable points.
        ci.set[name] = ci.set.at("RUNNER_TEMP") + path.substr(temp->size());
      } else {
        ci.notes.push_back('$' + name +
                           " names a file that is out of view; if the step needs it, add --ro " +
                           path);
      }
    }
  }

  std::string written_to(const std::string& name) const try {
    return here_.files->read(policy::join(step_files_, name), Use::kInput,
                             "read the step's $" + name, kMaxFileBytes);
  } catch (const sys::SetupError& error) {
    if (error.error_number() != ENOENT)
      log_.say("ignored the step's $" + name + ": " + error.cause());
    return "";
  }

  /// The runner reads each file that is named, with its own rights.
  void hand_over_artifacts() const {
    const std::string workspace = config::workspace_of(sources_.layers, here_);
    std::string lines;
    for (const Artifact& artifact : parse_artifacts(written_to("GITHUB_ARTIFACTS"))) {
      const std::string name =
          artifact.is_image
              ? artifact.name
              : sys::real_path(std::filesystem::path(workspace) / artifact.name).value_or("");
      std::error_code ignored;
      // The runner trims Unicode's spaces too, which would make it another name.
      const bool is_plain = !name.empty() && std::ranges::none_of(name, policy::is_control) &&
                            policy::is_ascii(name.back()) && name.back() != ' ';
      if (!is_plain || (!artifact.is_image && (!policy::is_within(name, workspace) ||
                                               !std::filesystem::is_regular_file(name, ignored)))) {
        throw policy::Invalid("$GITHUB_ARTIFACTS names " + policy::in_quotes(artifact.name) +
                              ", which is neither a file in the workspace nor an image's digest");
      }
      lines += (artifact.is_image ? "oci://" : "file://") + name + '\n';
    }
    append_to_runners("GITHUB_ARTIFACTS", lines);
  }

  void append_to_runners(const std::string& name, const std::string& text) const {
    if (text.empty()) return;
    hostfs::OutputFile(here_.files.get(), variable(name).value_or(""), '$' + name).append(text);
  }

  std::map<std::string, std::string> outputs() const try {
    return parse_outputs(written_to("GITHUB_OUTPUT"));
  } catch (const policy::Invalid& invalid) {
    const std::string problem = std::string("the step's $GITHUB_OUTPUT: ") + invalid.what();
    if (!options_.outputs.empty()) throw policy::Invalid("cannot read " + problem);
    log_.say("ignored " + problem);
    return {};
  }

  void hand_over_outputs() const {
    std::string entries;
    std::optional<std::string> unnamed;
    for (const auto& [name, value] : outputs()) {
      if (std::ranges::count(options_.outputs, name) > 0) {
        entries += output_entry(name, value);
      } else if (!unnamed) {
        unnamed = name.substr(0, 100);
      }
    }
    if (unnamed)
      log_.say("ignored the output " + *unnamed + "; allow it with --output " + *unnamed);
    append_to_runners("GITHUB_OUTPUT", entries);
  }

  const GitHubOptions& options_;
  const config::PolicySources& sources_;
  config::Surroundings& here_;
  Log& log_;
  Scratch scratch_;
  std::string step_files_ = scratch_.add_directory();
};

}  // namespace

int run_github_step(const GitHubOptions& options, const LoadSettings& load,
                    const ReportPaths& reports) {
  std::optional<GitHubStep> step;
  return launch(
      {.system = CiSystem::kGitHub,
       .load = [&](Settings& settings,
                   Log& log) { return step.emplace(options, settings.sources, log).job(); },
       .finish = [&](const JobResult& /*result*/) { step->finish(); }},
      load, reports);
}

}  // namespace cordon::job
