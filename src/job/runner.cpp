#include "runner.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <functional>

#include "cordon/sys/error.hpp"
#include "cordon/sys/message.hpp"
#include "step_process.hpp"
#include "step_report.hpp"

namespace cordon::job {
namespace {

constexpr int kSignalExitBase = 128;
/// Destinations of each verdict in a job's reports. Its steps get equal shares.
constexpr std::size_t kMaxDestinations = 4096;

/// Only what is denied on purpose can be expected. Without a ceiling, a job file could just as well
/// allow the host. Under one it may come from a pull request, so its own deny rules don't count.
void check_expected_denials(const Step& step, const policy::Policy& policy,
                            const std::vector<config::Ceiling>& ceilings) {
  for (const policy::Rule& expected : step.expected_denials) {
    const auto denies = [&](const std::vector<policy::Rule>& rules) {
      return std::ranges::any_of(rules, [&](const policy::Rule& rule) {
        return rule.kind == policy::RuleKind::kDeny && rule.covers(expected);
      });
    };
    const auto ceiling_denies = [&](const config::Ceiling& one) {
      return denies(one.grants.rules);
    };
    if (ceilings.empty() ? denies(policy.network.rules)
                         : std::ranges::any_of(ceilings, ceiling_denies))
      continue;
    throw policy::Invalid("expectDenied " + expected.text() + " (" + expected.origin +
                          ") is covered by no deny rule; add one to " +
                          (ceilings.empty() ? "policy.network.deny" : ceilings.front().name));
  }
}

}  // namespace

Runner::Runner(const Job& job, const Settings& settings, Log& log, Cancellation& cancellation)
    : job_(job),
      settings_(settings),
      log_(log),
      cancellation_(cancellation),
      secrets_(settings.sources.surroundings),
      services_(job, log, cancellation, processes_,
                {std::bind_front(&Runner::start, this), std::bind_front(&Runner::record, this)}) {
  for (const Step& step : job.steps) {
    secrets_.collect(step, checked_[step.name] = resolve(step, services_.layer_for(step)).policy);
  }
  masker_ = secrets_.masker();
  log.mask_with(masker_);
  for (const std::string& cache : job.caches) caches_[cache] = scratch_.add_directory();
  result_.name = masker_.mask(job.name);
  result_.steps.resize(job.steps.size());
  for (const Step& step : job.steps) record(step, {});
}

JobResult Runner::run(Reports& reports) {
  for (const auto& [name, policy] : checked_) {
    for (const int fd : policy.keep_fds) {
      // What is close-on-exec is the job's own, such as the directory that holds its caches.
      if (::fcntl(fd, F_GETFD) == 0 && !reports.written_through(fd)) continue;
      throw policy::Invalid("step \"" + name + "\": cannot keep descriptor " + std::to_string(fd) +
                            ": the caller did not open it, or it leads to a report");
    }
  }
  report_paths_ = reports.paths();
  const Clock::time_point start = Clock::now();
  // Whoever cancelled may kill the job before its `always` steps and its services end.
  const auto draft_if_cancelled = [&] {
    result_.duration = since(start);
    if (result_.status == Status::kCancelled) reports.draft(result_);
  };
  for (const Step& step : job_.steps) {
    if (!should_run(step)) continue;
    draft_if_cancelled();
    run_step(step);
  }
  note_cancellation();
  if (services_.any_running()) draft_if_cancelled();
  services_.stop_all();
  note_cancellation();
  result_.duration = since(start);
  return result_;
}

config::ResolvedPolicy Runner::resolve(const Step& step, const config::CiLayer& ci) const try {
  const auto& [surroundings, on_top, ceilings] = settings_.sources;
  config::Layers layers = step.layers;
  layers.insert(layers.end(), on_top.begin(), on_top.end());
  if (step.learning) layers.push_back(step.learning->network);
  config::ResolvedPolicy resolved = config::resolve(layers, ceilings, surroundings, ci);
  if (resolved.policy.network.ask) {
    throw policy::Invalid(
        "--ask would have no effect, since nobody can answer for a job's step; remove it, or use "
        "--learn");
  }
  if (settings_.fail_on_denied) check_expected_denials(step, resolved.policy, ceilings);
  return resolved;
} catch (const policy::Invalid& invalid) {
  throw policy::Invalid("step \"" + step.name + "\": " + invalid.what());
}

supervisor::RunRequest Runner::request_for(const Step& step,
                                           const std::vector<std::string>& command,
                                           config::CiLayer ci) const {
  const policy::Policy& checked = checked_.at(step.name);
  // A step that could reach this directory could swap a cache for a link.
  ci.hidden.push_back({scratch_.path(), "the job"});
  ci.withheld = secrets_.of_others(step, checked);
  for (const std::string& file : secrets_.files_of_others(checked)) {
    ci.hidden.push_back({file, "another step's secret", true});
  }
  for (const std::string& name : step.secrets) {
    if (!settings_.sources.surroundings.environment.contains(name) &&
        !checked.env.set.contains(name)) {
      ci.notes.push_back("the secret " + name + " is not set");
    }
  }
  // Resolved anew, since an earlier step may have planted links in the paths that it names.
  supervisor::RunRequest request(resolve(step, ci), command);
  if (request.policy.files.directory != checked.files.directory) {
    throw policy::Invalid("the directory " + checked.files.directory + " has become a link to " +
                          request.policy.files.directory + " since the job began");
  }
  // With a root caller, --user is a real user of the host, who must own the caches.
  if (::geteuid() == 0) {
    const policy::UserIds owner = checked.user.value_or(policy::UserIds{0, ::getegid()});
    for (const auto& [name, source] : caches_) {
      sys::check(::lchown(source.c_str(), owner.uid, owner.gid), "hand over the cache ~/" + name);
    }
  }
  request.verbosity = settings_.verbosity;
  request.guarded_files = report_paths_;
  request.home_directories = caches_;
  return request;
}

bool Runner::should_run(const Step& step) {
  note_cancellation();
  if (!step.selected || cancellation_.requests() > 1) return false;
  return step.always || result_.status == Status::kPassed;
}

std::unique_ptr<StepProcess> Runner::start(const Step& step,
                                           const std::vector<std::string>& command,
                                           config::CiLayer ci, StepOutput& output) {
  const Packing packing{kMaxDestinations / job_.steps.size(), step.expected_denials,
                        step.learning ? &step.learning->known : nullptr};
  return std::make_unique<StepProcess>(processes_, request_for(step, command, std::move(ci)),
                                       packing, output);
}

void Runner::run_step(const Step& step) {
  const Clock::time_point start = Clock::now();
  const std::vector<std::string> lost_before = log_.losses();
  const auto timeout = checked_.at(step.name).limits.timeout.value_or(std::chrono::seconds(0));
  if (timeout.count() > 0) log_.wait_only_until(start + timeout);
  if (job_.sections) log_.open_section(step.name);
  StepResult outcome;
  if (step.service) {
    services_.start(step);
  } else {
    outcome = run_to_its_end(step);
  }
  if (job_.sections) log_.close_section();
  log_.wait_only_until(std::nullopt);
  if (step.service) return;
  if (log_.losses() != lost_before) lose_output(outcome);
  outcome.duration = since(start);
  record(step, std::move(outcome));
}

StepResult Runner::run_to_its_end(const Step& step) try {
  StepOutput output(log_);
  const auto process = start(step, step.command, services_.layer_for(step), output);
  bool cancelled = false;
  while (!process->ended()) {
    cancelled |= cancellation_.take_new();
    if (cancelled) process->stop();
    services_.await_event();
  }
  StepResult outcome = process->result();
  if (cancelled) {
    outcome.status = Status::kCancelled;
    outcome.problem.clear();
  }
  if (output.withheld()) lose_output(outcome);
  return outcome;
} catch (const std::exception& error) {
  log_.say(error.what());
  StepResult outcome = sandbox_error();
  outcome.output = sys::message_line(masker_.mask(error.what())) + '\n';
  return outcome;
}

void Runner::record(const Step& step, StepResult outcome) {
  outcome.name = masker_.mask(step.name);
  if (step.service) outcome.ports = step.service->ports;
  for (const std::string& name : step.services) outcome.services.push_back(masker_.mask(name));
  apply_outcome(step, outcome);
  result_.steps.at(&step - job_.steps.data()) = std::move(outcome);
}

void Runner::apply_outcome(const Step& step, StepResult& outcome) {
  // The job file may come from a pull request, so its continueOnError doesn't excuse a refusal.
  const bool denied = settings_.fail_on_denied && !outcome.violation.empty();
  if (denied && outcome.status == Status::kPassed) {
    outcome.status = Status::kFailed;
    outcome.problem = outcome.violation;
  }
  if (outcome.status != Status::kFailed) return;
  const bool own_failure = is_own_failure(outcome);
  if (step.continue_on_error && !denied && !own_failure) {
    outcome.status = Status::kTolerated;
  } else if (result_.status == Status::kPassed) {
    result_.status = Status::kFailed;
    const int exit_code = own_failure ? supervisor::kExitFailure : outcome.exit_code.value_or(0);
    result_.exit_code = exit_code != 0 ? exit_code : kExitDenied;
  }
}

void Runner::note_cancellation() {
  cancellation_.take_new();
  if (cancellation_.first_signal() == 0) return;
  if (result_.exit_code == 0) result_.exit_code = kSignalExitBase + cancellation_.first_signal();
  result_.status = Status::kCancelled;
}

}  // namespace cordon::job
