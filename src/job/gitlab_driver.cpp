// The driver of GitLab Runner's custom executor.

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "cordon/config/paths.hpp"
#include "cordon/hostfs/output_file.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/state/remove_tree.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/message.hpp"
#include "gitlab.hpp"
#include "runner.hpp"
#include "step_report.hpp"

namespace cordon::job {
namespace {

using config::PolicySources;
using policy::Invalid;
using policy::join;
using Use = hostfs::HostFiles::Use;

constexpr std::size_t kMaxResponseBytes = std::size_t{64} << 20;

/// The job is at fault rather than the machine, so trying again wouldn't help.
struct BuildFailure : std::runtime_error {
  BuildFailure(const std::string& message, int code) : runtime_error(message), exit_code(code) {}
  int exit_code;
};

std::string from_runner(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) {
    throw Invalid(std::string(name) + " is not set; GitLab Runner's custom executor calls this");
  }
  return value;
}

/// systemd gives a service that runs as root no HOME.
std::string home_of_runner(const config::Surroundings& here) {
  const passwd* user = here.home.empty() ? ::getpwuid(::geteuid()) : nullptr;
  return user != nullptr ? user->pw_dir : here.home;
}

/// Must be absolute: the runner starts a driver in a directory that it removes after the job.
std::string state_directory(const GitLabOptions& options, const config::Surroundings& here) {
  const std::string path = options.state.value_or(home_of_runner(here) + "/.local/state/cordon");
  if (!path.starts_with('/')) throw Invalid("--state " + path + ": give an absolute path");
  return path;
}

GitLabJob read_job(hostfs::HostFiles& files) {
  const std::string path = from_runner("JOB_RESPONSE_FILE");
  return GitLabJob::parse(files.read(path, Use::kInput, "read " + path, kMaxResponseBytes));
}

class Driver {
 public:
  Driver(const GitLabOptions& options, const Settings& settings)
      : options_(options),
        fail_on_denied_(settings.fail_on_denied),
        sources_(settings.sources),
        files_(*sources_.surroundings.files),
        job_(read_job(files_)),
        state_(config::follow_links(state_directory(options, sources_.surroundings))),
        // Ids are unique on one server only, and a colon would split a PATH.
        server_(join(state_,
                     policy::host_text(job_.server.host) + '_' + std::to_string(job_.server.port))),
        builds_(join(server_, "builds/" + job_.id)),
        cache_(join(server_, "cache/" + job_.project_id)) {
    // config::resolve would distrust these, but needs the directories that are made below.
    for (const policy::PathGrant& grant : config::merged(sources_.layers).read_write) {
      files_.distrust(config::follow_links(
          config::absolute_path(grant.path, builds_, sources_.surroundings.home)));
    }
    make_directories(state_directory(options, sources_.surroundings));
    files_.distrust(state_);
  }

  void config() const {
    const nlohmann::json settings = {{"builds_dir", builds_},
                                     {"cache_dir", cache_},
                                     {"builds_dir_is_shared", false},
                                     {"driver", {{"name", "cordon"}, {"version", CORDON_VERSION}}}};
    if (!sys::write_all(STDOUT_FILENO, settings.dump() + '\n'))
      sys::fail("write to standard output");
  }

  /// Finds a bad policy, or a machine that can't confine, before any source is fetched.
  void prepare() const {
    cleanup();
    for (const std::string& directory : {builds_, cache_}) {
      make_directories(directory);
      give_to_user(directory, sources_.layers);
    }
    for (const std::string& line : ignored_settings(sources_.surroundings.environment)) {
      sys::say(line);
    }
    policy_for("get_sources");
    if (supervisor::run({policy_for("step_script"), {"bash", "-c", ":"}}).exit_code != 0) {
      throw Invalid("bash doesn't start in the sandbox");
    }
  }

  void run(const std::string& script, const std::string& stage) const {
    const std::string path =
        files_.open(script, Use::kInput, "read the stage's script " + script).path;
    give_to_user(path, sources_.layers);
    const supervisor::Report report =
        supervisor::run({policy_for(stage, {.read_only = {{path, "the runner"}}}), {"bash", path}});
    if (report.error) throw Invalid("the sandbox of " + stage + " failed");
    if (report.exit_code != 0) {
      throw BuildFailure(stage + " ended with exit code " + std::to_string(report.exit_code),
                         report.exit_code);
    }
    if (fail_on_denied_ && !violation_in(report, {}).empty()) {
      throw BuildFailure(stage + " tried a forbidden host", kExitDenied);
    }
  }

  void cleanup() const {
    make_directories(policy::parent_of(builds_));
    if (!state::remove_tree(builds_)) sys::fail("remove " + builds_);
  }

 private:
  /// Like mkdir -p, but through no link that a job could have planted.
  void make_directories(const std::string& path) const {
    for (std::size_t end = 0; end != std::string::npos;) {
      end = path.find('/', end + 1);
      const std::string part = path.substr(0, end);
      if (::mkdir(part.c_str(), S_IRWXU) < 0 && errno != EEXIST) sys::fail("make " + path);
      files_.open(part, Use::kSocket, "make " + path);
    }
  }

  /// A job's variables and hooks reach every stage, the runner's own too, so each is confined.
  config::ResolvedPolicy policy_for(const std::string& stage, config::CiLayer ci = {}) const {
    PolicySources sources = sources_;
    // As if started there, since that is the workspace which a ceiling grants by default.
    sources.surroundings.directory = builds_;
    sources.layers.back().directory = {builds_, "the runner"};
    for (const std::string& secret :
         {state_, from_runner("JOB_RESPONSE_FILE"), std::string("/etc/gitlab-runner"),
          join(home_of_runner(sources.surroundings), ".gitlab-runner")}) {
      ci.hidden.push_back({secret, "the runner"});
    }
    if (stage.find("_cache") != std::string::npos && is_transfer_stage(stage)) {
      ci.read_write.push_back({cache_, "the runner"});
    }
    // A stage that goes without one of the runner's secrets must not get its value instead.
    for (const policy::Secret& secret : config::merged(sources.layers).secrets) {
      ci.withheld.insert(secret.name);
      if (secret.file.empty()) continue;
      if (!secret.file.starts_with('/') && !secret.file.starts_with('~')) {
        throw Invalid("the file of the secret " + secret.name + " needs an absolute path");
      }
      ci.hidden.push_back(
          {config::absolute_path(secret.file, "/", sources.surroundings.home), "the runner"});
    }
    return is_transfer_stage(stage) ? transfer_policy(sources, ci) : script_policy(sources, ci);
  }

  config::ResolvedPolicy transfer_policy(PolicySources sources, const config::CiLayer& ci) const {
    std::vector<policy::Rule> others;
    for (const std::string& list : options_.transfer_allow) {
      const auto rules =
          policy::Rule::parse_list(list, policy::RuleKind::kAllowPrivate, "--transfer-allow");
      others.insert(others.end(), rules.begin(), rules.end());
    }
    sources.layers = {for_transfer(config::merged(sources.layers), job_, others)};
    return sources.resolve(ci);
  }

  static config::ResolvedPolicy script_policy(PolicySources sources, const config::CiLayer& ci) {
    config::ResolvedPolicy granted = sources.resolve(ci);
    try {
      const config::Layer runner = config::merged(sources.layers);
      const auto asked = with_job_variables(runner, sources.surroundings.environment);
      if (!asked) return granted;
      sources.layers = {*asked};
      sources.ceilings.push_back({"the runner", runner});
      return sources.resolve(ci);
    } catch (const Invalid& invalid) {
      throw BuildFailure(invalid.what(), supervisor::kExitFailure);
    }
  }

  const GitLabOptions& options_;
  bool fail_on_denied_;
  const PolicySources& sources_;
  hostfs::HostFiles& files_;
  GitLabJob job_;
  std::string state_;
  std::string server_;
  std::string builds_;
  std::string cache_;
};

int exit_code_in(const char* variable) {
  const char* value = std::getenv(variable);
  const long code = value != nullptr ? std::strtol(value, nullptr, 10) : 0;
  return code > 0 && code < 256 ? static_cast<int>(code) : supervisor::kExitFailure;
}

/// Lets `allow_failure: exit_codes` see the script's own code.
void record_exit_code(int code, hostfs::HostFiles& files) try {
  if (const char* path = std::getenv("BUILD_EXIT_CODE_FILE")) {
    hostfs::OutputFile(&files, path, "$BUILD_EXIT_CODE_FILE").replace(std::to_string(code) + '\n');
  }
} catch (const sys::SetupError& error) {
  sys::say(error.what());
}

}  // namespace

int run_gitlab_stage(const GitLabOptions& options, const LoadSettings& load) {
  const std::vector<std::string>& words = options.words;
  const auto is = [&](std::string_view stage, std::size_t size) {
    return words.size() == size && words.front() == stage;
  };
  Settings settings;
  try {
    if (options.names_workspace)
      throw Invalid("-C has no effect: each job gets a directory under --state");
    const bool confines = is("prepare", 1) || is("run", 3);
    if (!confines && !is("config", 1) && !is("cleanup", 1)) {
      throw Invalid("name a stage: config, prepare, run SCRIPT NAME or cleanup");
    }
    // The runner must be able to clean up after a policy that doesn't load.
    settings = confines ? load() : Settings{{config::Surroundings::current()}};
    const Driver driver(options, settings);
    if (is("config", 1)) driver.config();
    if (is("prepare", 1)) driver.prepare();
    if (is("run", 3)) driver.run(words[1], words[2]);
    if (is("cleanup", 1)) driver.cleanup();
    return 0;
  } catch (const BuildFailure& failure) {
    sys::say(failure.what());
    record_exit_code(failure.exit_code, *settings.sources.surroundings.files);
    return exit_code_in("BUILD_FAILURE_EXIT_CODE");
  } catch (const std::exception& error) {
    sys::say(error.what());
    return exit_code_in("SYSTEM_FAILURE_EXIT_CODE");
  }
}

}  // namespace cordon::job
