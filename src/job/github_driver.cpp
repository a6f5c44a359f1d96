// One `run:` step of GitHub Actions. The files through which a step commands the runner are
// replaced by files in a scratch directory, which the runner never reads.

#include <unistd.h>

#include <algorithm>

#include "cordon/policy/invalid.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "github.hpp"
#include "launch.hpp"

namespace cordon::job {
namespace {

using Use = hostfs::HostFiles::Use;

constexpr const char* kCommandFiles[] = {"GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT",
                                         "GITHUB_STATE", "GITHUB_STEP_SUMMARY"};
constexpr std::size_t kMaxFileBytes = std::size_t{16} << 20;
/// A shorter value may stand in a script by chance.
constexpr std::size_t kShortestSecret = 8;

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
    hand_over_outputs();
    for (const std::string name : kCommandFiles) {
      if (name == "GITHUB_OUTPUT" || written_to(name).empty()) continue;
      log_.say("ignored what the step wrote to $" + name + ": it must not steer the runner");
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
    std::string path = policy::join(step_files_, policy::name_of(options_.script));
    const sys::Fd copy = sys::open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0, 0700);
    if (!copy || !sys::write_all(copy.get(), text)) sys::fail("copy the step's script");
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
    return {};
  }

  config::CiLayer ci_layer() const {
    config::CiLayer ci{.read_write = {{step_files_, "the step"}},
                       .hidden = {{scratch_.path(), "the step"}},
                       .pass = declared(),
                       .set = {{"RUNNER_TEMP", "/tmp"}}};
    const std::string workspace = config::workspace_of(sources_.layers, here_);
    for (const char* name : kCommandFiles) {
      ci.set[name] = policy::join(step_files_, name);
      const std::optional<std::string> file = sys::real_path(variable(name).value_or(""));
      if (!file) continue;
      // The runner keeps every step's files in one directory.
      const std::string directory = policy::parent_of(*file);
      const bool apart = !policy::is_within(workspace, directory) && directory != "/tmp";
      ci.hidden.push_back({apart ? directory : *file, name});
    }
    if (const auto event = variable("GITHUB_EVENT_PATH"); event && options_.declared_env) {
      ci.read_only.push_back({*event, "GITHUB_EVENT_PATH", true});
    }
    return ci;
  }

  std::string written_to(const std::string& name) const try {
    return here_.files->read(policy::join(step_files_, name), Use::kInput,
                             "read the step's $" + name, kMaxFileBytes);
  } catch (const sys::SetupError& error) {
    if (error.error_number() != ENOENT)
      log_.say("ignored the step's $" + name + ": " + error.cause());
    return "";
  }

  void hand_over_outputs() const {
    std::string entries;
    std::optional<std::string> unnamed;
    for (const auto& [name, value] : parse_outputs(written_to("GITHUB_OUTPUT"))) {
      if (std::ranges::count(options_.outputs, name) > 0) {
        entries += output_entry(name, value);
      } else if (!unnamed) {
        unnamed = name.substr(0, 100);
      }
    }
    if (unnamed)
      log_.say("ignored the output " + *unnamed + "; allow it with --output " + *unnamed);
    if (entries.empty()) return;
    hostfs::OutputFile(here_.files.get(), variable("GITHUB_OUTPUT").value_or(""), "$GITHUB_OUTPUT")
        .append(entries);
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
