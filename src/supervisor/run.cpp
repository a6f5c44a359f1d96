#include "cordon/supervisor/run.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "command_messages.hpp"
#include "cordon/supervisor/launch_guard.hpp"
#include "cordon/supervisor/stoppable_run.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/view/after_run.hpp"
#include "cordon/view/caveats.hpp"
#include "launch.hpp"
#include "process_state.hpp"
#include "protections.hpp"
#include "watch.hpp"

namespace cordon::supervisor {
namespace {

using namespace std::chrono;

constexpr std::size_t kMaxPlantedLines = 10;

void record_outcome(const RunRequest& request, const Ending& ending, bool out_of_memory,
                    Report& report) {
  if (ending.failure || (!ending.wait_status && !out_of_memory && !ending.timed_out)) {
    report.error = ending.failure.value_or("the sandbox's init has died, so the sandbox was ended");
    return;
  }
  const int status = ending.exec_error ? status_of_unexecuted(*ending.exec_error)
                                       : ending.wait_status.value_or(SIGKILL);
  report.exit_code = ending.timed_out ? kExitTimeout : sys::exit_code_of(status);
  if (WIFSIGNALED(status)) report.signal = WTERMSIG(status);
  if (ending.output_lost && report.exit_code == 0) report.exit_code = kExitFailure;
  if (!ending.started && !out_of_memory) report.error = kLaunchUnfinished;
  if (ending.exec_error) {
    report.error = why_not_executed(request.policy, request.command.front(), *ending.exec_error);
  }
  report.outcome = ending.timed_out                         ? Outcome::kTimeout
                   : out_of_memory && report.exit_code != 0 ? Outcome::kOom
                   : report.signal                          ? Outcome::kSignaled
                                                            : Outcome::kExited;
}

void record_changes(const view::Changes& changes, Journal& journal, Report& report) {
  for (const std::string& line : changes.gaps) journal.gap(line);
  for (const std::string& line : changes.lost) journal.lost(line);
  for (const std::string& line : changes.notes) journal.note(line);
  for (const std::string& path : changes.planted) {
    report.planted.push_back(path);
    if (report.planted.size() <= kMaxPlantedLines) {
      journal.warn(path +
                   " appeared during the run; programs outside the sandbox may run what it "
                   "holds, so check it first");
    } else if (report.planted.size() == kMaxPlantedLines + 1) {
      journal.warn("more such files appeared; --report FILE lists them");
    }
  }
}

/// The draft holds the changes whether or not they can be listed, so a failure here loses none.
void list_changes(const policy::FilePolicy& files, Sandbox& sandbox, Journal& journal,
                  Report& report) try {
  if (files.workspace == policy::WorkspaceMode::kDiscard)
    report.file_changes = draft::discarded_changes(files, sandbox.view.plan, sandbox.scratch.get());
  if (!sandbox.draft) return;
  sandbox.init->end();
  auto [list, summary] = sandbox.draft->finish();
  report.file_changes = std::move(list);
  for (const std::string& line : summary) journal.note(line);
} catch (const sys::SetupError& error) {
  journal.warn(std::string("the changes aren't listed: ") + error.what());
}

Ending supervise(const RunRequest& request, const BoundSecrets& secrets, LaunchGuard& guard,
                 Journal& journal, Report& report) {
  Sandbox sandbox;
  sandbox.secrets = secrets;
  launch(request, guard.caller(), journal, sandbox);
  guard.dismiss();
  // A core dump would put the secrets on disk.
  if (!request.policy.network.secrets.empty()) ::prctl(PR_SET_DUMPABLE, 0);
  const bool under_a_filter = ::prctl(PR_GET_SECCOMP) != 0;
  // Init and the gateway are still busy with their own set-up, so this delays nothing.
  confine_supervisor(/*steers=*/static_cast<bool>(sandbox.network_offer));
  const Ending ending = watch(request, sandbox, journal, report);
  if (ending.started) {
    describe_protections(request.policy, sandbox.identity, report);
    for (const std::string& gap : report.gaps) journal.detail("on this machine, " + gap);
    for (const view::Gap& gap : sandbox.view.gaps) {
      if (!gap.despite_quiet) report.gaps.push_back(gap.text);
    }
    record_changes(view::find_changes(sandbox.view, request.defaults, sandbox.scratch.get()),
                   journal, report);
    list_changes(request.policy.files, sandbox, journal, report);
    sandbox.scratch.reset();
  }

  const egress::Sightings& seen = sandbox.egress->sightings();
  report.secret_uses = seen.secret_uses;
  report.learned_rules.assign(seen.learned_rules.begin(), seen.learned_rules.end());

  sandbox.init->end();
  const limits::Usage usage = sandbox.limiter->finish(ending.leftovers);
  report.limits = sandbox.limiter->applied();
  report.peak_memory = usage.peak_memory;
  report.cpu_time = duration_cast<milliseconds>(usage.cpu_time);
  record_outcome(request, ending, usage.out_of_memory, report);
  if (under_a_filter && !ending.started && report.error && report.error->ends_with("was ended")) {
    *report.error +=
        "; if the seccomp filter around cordon killed it, allow the mount calls there (systemd: "
        "@mount in SystemCallFilter=)";
  }
  if (ending.started) {
    const carry::RunFacts facts{journal.hosts_reached(),
                                request.policy.network.mode == policy::NetworkMode::kHost,
                                report.exit_code};
    for (const std::string& line : view::caveats_for(sandbox.view, facts)) journal.note(line);
  }
  journal.sum_up(report.exit_code != 0);
  if (const auto line = refusal_behind(request.policy, report.exit_code, report.signal.has_value());
      line && !ending.exec_error) {
    journal.warn(*line);
  }
  if (ending.tried_ssh && report.exit_code != 0 && !request.policy.ssh_agent) {
    journal.note("if ssh needs your keys, known hosts or host aliases, add --ssh-agent");
  }
  for (const std::string& line : usage.notes) journal.warn(line);
  if (ending.timed_out)
    journal.note(timed_out_after(report.timeout, request.policy.limits.timeout_cap));
  return ending;
}

StoppableRun run_guarded(const RunRequest& request, LaunchGuard& guard) {
  bool by_itself = false;
  Journal journal(request);
  Report report{.timeout = request.policy.limits.timeout.value_or(milliseconds{})};
  guard.watch({report.timeout, request.lifeline_fd, request.events_fd});
  const BoundSecrets secrets(request.policy, *request.files);
  report.command = secrets.names().applied(request.command);
  journal.started(report.command);
  try {
    by_itself = supervise(request, secrets, guard, journal, report).by_itself;
  } catch (const std::exception& error) {
    report.outcome = Outcome::kSetupFailed;
    report.exit_code = kExitFailure;
    report.error = error.what();
  }
  guard.dismiss();
  if (report.error) {
    report.error = secrets.names().applied(*report.error);
    journal.warn(*report.error);
  }
  journal.close(report);
  return {std::move(report), by_itself};
}

}  // namespace

StoppableRun run_stoppable(const RunRequest& request) {
  LaunchGuard guard;
  return run_guarded(request, guard);
}

Report run(const RunRequest& request) { return run_stoppable(request).report; }

Report run(const RunRequest& request, LaunchGuard& guard) {
  return run_guarded(request, guard).report;
}

}  // namespace cordon::supervisor
