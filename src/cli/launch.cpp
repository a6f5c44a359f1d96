#include "launch.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <utility>

#include "cordon/hostfs/output_file.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/supervisor/launch_guard.hpp"
#include "cordon/supervisor/named.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/message.hpp"
#include "likely_secrets.hpp"

namespace cordon::cli {
namespace {

using hostfs::OutputFile;
using policy::Invalid;
using supervisor::RunRequest;

constexpr std::string_view kOutput = "Output";

constexpr Flag kFlags[] = {
    {"--report", "", "FILE", "Write what happened as JSON, at the end", kOutput},
    {"--events", "", "FILE", "Write JSON Lines as things happen", kOutput},
    {"--quiet", "-q", "", "Don't mention refusals", kOutput},
    {"--verbose", "-v", "", "Also mention allowed connections and the time of each set-up step",
     kOutput},
    {"--lifeline", "", "FD", "Kill the sandbox when this descriptor reaches its end", kOutput},
};

/// Must run before cordon opens anything, which might get the very number.
void require_open(int fd, const std::string& flag) {
  if (::fcntl(fd, F_GETFD) >= 0) return;
  const std::string number = std::to_string(fd);
  throw Invalid(flag + " " + number + ": that descriptor is not open; open it, as in " + number +
                "<FILE");
}

std::optional<int> lifeline_of(const Arguments& arguments) {
  const std::optional<std::string> text = arguments.last("--lifeline");
  if (!text) return std::nullopt;
  const int fd = policy::whole_number<int>(*text).value_or(-1);
  if (fd < 3) {
    throw Invalid("--lifeline: \"" + *text + "\" is not valid; name a descriptor from 3 up");
  }
  require_open(fd, "--lifeline");
  return fd;
}

/// Two outputs may share a device, such as /dev/null.
bool same_file(int one, int other) {
  struct stat status = {};
  return sys::same_file(one, other) && ::fstat(one, &status) == 0 && !S_ISCHR(status.st_mode);
}

class Launch {
 public:
  Launch(const Arguments& arguments, const LaunchHooks& hooks)
      : arguments_(arguments), hooks_(hooks) {}

  supervisor::Report run() {
    supervisor::Report report;
    std::optional<supervisor::LaunchGuard> guard;
    try {
      guard.emplace([this](supervisor::Report abandoned) {
        abandoned.command = command_without_secrets(arguments_);
        if (report_) report_->replace(supervisor::to_json(abandoned));
      });
      report = supervisor::run(prepare(), *guard);
    } catch (const std::exception& error) {
      report = {.command = command_without_secrets(arguments_),
                .error = likely_secrets(arguments_).applied(error.what())};
      sys::say(*report.error);
    }
    const bool failed = report.outcome == supervisor::Outcome::kExited && report.exit_code != 0;
    if (failed && !repo_hint_.empty()) sys::say(repo_hint_);
    if (report.error) report.error = sys::shortened(*report.error);
    deliver(report, [&] {
      if (hooks_.after_running) hooks_.after_running(report);
    });
    deliver(report, [&] {
      if (!report_opened_) open_report();
      if (report_) report_->replace(supervisor::to_json(report));
    });
    return report;
  }

 private:
  RunRequest prepare() {
    if (arguments_.operands.empty() && hooks_.needs_command) {
      throw Invalid(
          "no command to run; put one last, as in cordon run --allow example.com -- curl "
          "https://example.com");
    }
    const config::Surroundings here = config::Surroundings::current();
    inputs_ = here.files;
    config::PolicySources sources = policy_sources(arguments_, here);
    if (hooks_.before_resolving) hooks_.before_resolving(sources);
    RunRequest request(sources.resolve(), arguments_.operands);
    files_ = request.files;
    request.verbosity = verbosity_of(arguments_);
    request.lifeline_fd = lifeline_of(arguments_);
    for (const int fd : request.policy.keep_fds) {
      require_open(fd, "--keep-fd");
      if (fd == request.lifeline_fd)
        throw Invalid("--keep-fd names the descriptor of --lifeline; use two");
    }

    open_report();
    if (report_) protect(*report_, "--report", request);
    if (const auto path = arguments_.last("--events")) {
      refuse_policy_as_output(arguments_, inputs_.get(), "--events", *path);
      protect(events_.emplace(files_.get(), *path, "--events"), "--events", request);
      request.events_fd = events_->fd();
    }
    if (report_ && events_ && !report_->path().empty() && same_file(report_->fd(), events_->fd())) {
      throw Invalid("--report and --events name the same file; use two");
    }
    if (hooks_.before_running) hooks_.before_running(request);
    if (report_) report_->clear();
    if (events_) events_->clear();
    if (request.verbosity != supervisor::Verbosity::kQuiet) repo_hint_ = request.repo_hint;
    if (!repo_hint_.empty() && ::isatty(STDIN_FILENO) == 1 && ::isatty(STDERR_FILENO) == 1) {
      sys::say(std::exchange(repo_hint_, {}));
    }
    return request;
  }

  void open_report() {
    report_opened_ = true;
    const auto path = arguments_.last("--report");
    if (!path) return;
    refuse_policy_as_output(arguments_, inputs_.get(), "--report", *path);
    report_.emplace(files_.get(), *path, "--report");
  }

  /// Calls `write`. If that fails, so does the run.
  static void deliver(supervisor::Report& report, const std::function<void()>& write) {
    try {
      write();
    } catch (const std::exception& error) {
      sys::say(error.what());
      report.lost.push_back(sys::shortened(error.what()));
      if (report.exit_code == 0) report.exit_code = supervisor::kExitFailure;
    }
  }

  /// Keeps the command from writing to a file of cordon's.
  static void protect(const OutputFile& file, const std::string& flag, RunRequest& request) {
    for (const int fd : request.policy.keep_fds) {
      if (!same_file(fd, file.fd())) continue;
      throw Invalid("--keep-fd " + std::to_string(fd) + " would let the command forge what " +
                    flag + " writes; give each its own file");
    }
    if (!file.path().empty()) request.guarded_files.push_back(file.path());
  }

  const Arguments& arguments_;
  const LaunchHooks& hooks_;
  std::shared_ptr<hostfs::HostFiles> inputs_;
  std::shared_ptr<hostfs::HostFiles> files_;  ///< The same, once it knows the writable trees.
  std::string repo_hint_;  ///< Said once: at the start on a terminal, or else after a failure.
  bool report_opened_ = false;
  std::optional<OutputFile> report_;
  std::optional<OutputFile> events_;
};

int run(const Arguments& arguments) {
  std::optional<supervisor::Named> named;
  const auto take_name = [&](RunRequest& request) {
    const std::optional<std::string> name = arguments.last("--name");
    // Questions are answered through the socket.
    const bool is_needed = name || request.policy.network.ask;
    if (!is_needed && !has_terminal()) return;
    try {
      request.named =
          &named.emplace(name.value_or(control::name_for(request.command.front())), !name);
    } catch (const sys::SetupError& error) {
      if (is_needed) throw;
      if (request.verbosity != supervisor::Verbosity::kQuiet) sys::say(error.what());
    }
  };
  return launch(arguments, {.before_running = take_name}).exit_code;
}

}  // namespace

bool has_terminal() {
  return ::isatty(STDIN_FILENO) == 1 || ::isatty(STDOUT_FILENO) == 1 ||
         ::isatty(STDERR_FILENO) == 1;
}

std::vector<Flag> launch_flags(std::vector<Flag> own) {
  own = policy_flags(std::move(own));
  own.insert(own.end(), std::begin(kFlags), std::end(kFlags));
  return own;
}

supervisor::Verbosity verbosity_of(const Arguments& arguments) {
  if (arguments.has("--quiet") && arguments.has("--verbose")) {
    throw Invalid("--quiet and --verbose contradict each other; keep one");
  }
  if (arguments.has("--quiet")) return supervisor::Verbosity::kQuiet;
  return arguments.has("--verbose") ? supervisor::Verbosity::kVerbose
                                    : supervisor::Verbosity::kNormal;
}

supervisor::Report launch(const Arguments& arguments, const LaunchHooks& hooks) {
  return Launch(arguments, hooks).run();
}

Command run_command() {
  return {
      .name = "run",
      .operands = "[--] COMMAND [ARG...]",
      .summary = "Run a command in a sandbox",
      .examples =
          "cordon run --allow registry.npmjs.org -- npm ci\n"
          "cordon run --profile github --allow-private localhost:5432 -- make test\n"
          "cordon run --net none --workspace discard -- ./unknown-script.sh\n"
          "cordon run --profile agent -e API_KEY --report report.json -- python3 agent.py\n",
      .flags =
          launch_flags({{"--name", "", "NAME",
                         "For `cordon exec` and the like; a run on a terminal gets one by itself",
                         "The sandbox"}}),
      .wraps_command = true,
      .main = run,
  };
}

}  // namespace cordon::cli
