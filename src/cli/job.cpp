#include "cordon/job/run.hpp"
#include "cordon/policy/invalid.hpp"
#include "launch.hpp"

namespace cordon::cli {
namespace {

constexpr std::string_view kResults = "Results";

constexpr Flag kResultFlags[] = {
    {"--fail-on-denied", "", "", "Fail if a step tried a forbidden host", kResults},
    {"--report", "", "FILE", "Write a JSON report", kResults},
    {"--junit", "", "FILE", "Write a JUnit report", kResults},
    {"--summary", "", "FILE", "Write a Markdown summary (default: GitHub's step summary)",
     kResults},
    {"--annotations", "", "", "On GitHub, let a step's ::error, ::warning and ::notice through",
     kResults},
    {"--quiet", "-q", "", "Don't print refusals as they happen", kResults},
    {"--verbose", "-v", "", "Print connections and set-up times", kResults},
};

std::vector<Flag> with_job_flags(std::vector<Flag> flags) {
  flags.insert(flags.end(), std::begin(kResultFlags), std::end(kResultFlags));
  return policy_flags(std::move(flags));
}

/// The files that the policy has been read from so far.
using Inputs = std::shared_ptr<hostfs::HostFiles>;

job::LoadSettings settings_of(const Arguments& arguments, Inputs& inputs) {
  return [&]() -> job::Settings {
    const config::Surroundings here = config::Surroundings::current();
    inputs = here.files;
    return {policy_sources(arguments, here), verbosity_of(arguments),
            arguments.has("--fail-on-denied"), arguments.has("--annotations")};
  };
}

job::ReportPaths reports_of(const Arguments& arguments, const Inputs& inputs) {
  return {arguments.last("--report"), arguments.last("--junit"), arguments.last("--summary"),
          [&](const std::string& flag, const std::string& path) {
            refuse_policy_as_output(arguments, inputs.get(), flag, path);
          }};
}

int job_file(const Arguments& arguments) {
  if (arguments.operands.size() != 1) {
    throw policy::Invalid("cordon job takes one job file, as in: cordon job ci.json");
  }
  Inputs inputs;
  return job::run_job_file(
      {arguments.operands.front(), arguments.all("--step"), arguments.has("--learn")},
      settings_of(arguments, inputs), reports_of(arguments, inputs));
}

int github_step(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands;
  if (words.empty()) {
    throw policy::Invalid("no script was given; write: shell: cordon github-step [OPTIONS] {0}");
  }
  Inputs inputs;
  return job::run_github_step({.interpreter = {words.begin(), words.end() - 1},
                               .script = words.back(),
                               .declared_env = !arguments.has("--no-declared-env"),
                               .outputs = arguments.all("--output"),
                               .artifacts = arguments.has("--artifacts")},
                              settings_of(arguments, inputs), reports_of(arguments, inputs));
}

int gitlab_driver(const Arguments& arguments) {
  Inputs inputs;
  return job::run_gitlab_stage({.words = arguments.operands,
                                .state = arguments.last("--state"),
                                .transfer_allow = arguments.all("--transfer-allow"),
                                .names_workspace = arguments.has("-C")},
                               settings_of(arguments, inputs));
}

}  // namespace

Command job_command() {
  return {
      .name = "job",
      .operands = "FILE",
      .summary = "Run CI steps, each under its own policy",
      .examples =
          "cordon job ci.json\n"
          "cordon job --step test ci.json\n"
          "cordon job --learn ci.json\n"
          "cordon job --ceiling /etc/ci.json --fail-on-denied --junit junit.xml ci.json",
      .flags = with_job_flags({
          {"--step", "", "NAME", "Run only this step and its services (repeatable)", "Steps"},
          {"--learn", "", "", "Open the internet, and add each step's hosts to the file", "Steps"},
      }),
      .main = job_file};
}

Command github_step_command() {
  return {.name = "github-step",
          .operands = "[--] [INTERPRETER [ARG...]] SCRIPT",
          .summary = "Be the shell of a GitHub Actions step",
          .examples =
              "shell: cordon github-step --profile npm {0}\n"
              "shell: cordon github-step --output version -- python3 {0}",
          .flags = with_job_flags({
              {"--output", "", "NAME", "Hand this step output to the runner (repeatable)", "Step"},
              {"--artifacts", "", "", "Hand the step's $GITHUB_ARTIFACTS to the runner", "Step"},
              {"--no-declared-env", "", "", "Pass only the variables that -e names", "Step"},
          }),
          .wraps_command = true,
          .main = github_step};
}

Command gitlab_driver_command() {
  return {.name = "gitlab-driver",
          .operands = "config | prepare | run SCRIPT STAGE | cleanup",
          .summary = "Be the driver of GitLab Runner's custom executor",
          .examples = "cordon gitlab-driver --profile /etc/cordon/gitlab.json prepare",
          .flags = policy_flags({
              {"--state", "", "DIR",
               "Where builds and caches are kept (default: ~/.local/state/cordon)", "Runner"},
              {"--transfer-allow", "", "RULE", "A further host for sources, caches and artifacts",
               "Runner"},
              {"--fail-on-denied", "", "", "Fail if a stage tried a forbidden host", "Runner"},
          }),
          .main = gitlab_driver};
}

}  // namespace cordon::cli
