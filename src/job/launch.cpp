#include "launch.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "cordon/config/text_file.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/message.hpp"
#include "learning.hpp"

namespace cordon::job {
namespace {

void refuse_report_over(const std::string& job_file, const std::optional<std::string>& report,
                        const std::string& flag) {
  std::error_code ignored;
  if (report && std::filesystem::is_regular_file(job_file, ignored) &&
      std::filesystem::equivalent(*report, job_file, ignored)) {
    throw policy::Invalid(flag + " would overwrite the job file; name another file");
  }
}

void fail(JobResult& result, const std::string& why) {
  if (!result.error) result.error = sys::shortened(why);
  result.status = Status::kFailed;
  result.exit_code = supervisor::kExitFailure;
}

/// Returns whether there is a loss that `result` didn't know of.
bool record_losses(JobResult& result, const Log& log) {
  const std::size_t known = std::exchange(result.lost, log.losses()).size();
  if (!result.lost.empty() && result.status == Status::kPassed) fail(result, result.lost.front());
  return result.lost.size() > known;
}

/// No rule leads to a service, so the usual advice would mislead. "" for any other destination.
std::string advice_on_service(const JobResult& result, const StepResult& step,
                              const Refusal& refusal) {
  const std::string host = refusal.destination.substr(0, refusal.destination.find(':'));
  for (const StepResult& other : result.steps) {
    if (!other.ports || policy::lower_case(other.name) != host) continue;
    return step.name + " tried " + refusal.destination + ", which no rule can allow; " +
           (std::ranges::count(step.services, other.name) == 0
                ? "to reach that service, list \"" + other.name + "\" under the step's \"services\""
                : "only the \"ports\" of that service can be reached");
  }
  return "";
}

void print_table(const JobResult& result, const Settings& settings, Log& log) {
  for (const std::string& line : to_table(result)) log.say_masked(line);
  if (settings.verbosity == supervisor::Verbosity::kQuiet) return;
  bool needs_rule = false;
  for (const StepResult& step : result.steps) {
    bool advised = false;
    for (const Refusal& refusal : step.refusals) {
      const std::string line = advice_on_service(result, step, refusal);
      needs_rule |= line.empty() && refusal.reason.ends_with("not-listed");
      if (!line.empty() && !std::exchange(advised, true)) log.say_masked(line);
    }
  }
  if (!needs_rule) return;
  std::string advice =
      "--allow widens every step; to widen one, add the host to its policy.network.allow";
  for (const config::Ceiling& ceiling : settings.sources.ceilings)
    advice += "; " + ceiling.name + " must grant it too";
  log.say_masked(advice);
}

}  // namespace

int launch(const JobSource& source, const LoadSettings& load, const ReportPaths& report_paths) {
  Cancellation cancellation;
  Log log(source.system, cancellation);
  JobResult result{.name = "job"};
  Settings settings;
  std::optional<Job> job;

  // Removing the caches can be slow, so the runner outlives the reports and the table.
  std::optional<Runner> runner;
  const auto failed = [&](const std::string& why) {
    log.say(why);
    fail(result, why);
  };
  try {
    settings = load();
    if (settings.annotations) log.allow_annotations();
    job = source.load(settings, log);
    result.name = job->name;
    runner.emplace(*job, settings, log, cancellation);
  } catch (const std::exception& error) {
    failed(error.what());
  }
  Reports reports(report_paths, runner ? settings.sources.surroundings.files.get() : nullptr,
                  failed);
  try {
    if (!result.error) result = runner->run(reports);
    if (source.finish && runner) source.finish(result);
  } catch (const std::exception& error) {
    failed(error.what());
  }

  record_losses(result, log);
  reports.write(result);
  if (!result.steps.empty() && job->sections) print_table(result, settings, log);
  for (const StepResult& step : result.steps) {
    if (!job->sections && step.exit_code == 0 && !step.problem.empty())
      log.say("the step failed: " + step.problem);
  }
  if (record_losses(result, log)) reports.draft(result);
  log.say_losses();
  return result.exit_code;
}

int run_job_file(const JobOptions& options, const LoadSettings& load, const ReportPaths& reports) {
  const std::string& path = options.path;
  refuse_report_over(path, reports.json, "--report");
  refuse_report_over(path, reports.junit, "--junit");
  refuse_report_over(path, reports.summary, "--summary");
  std::optional<Learning> learning;
  const auto read_job = [&](Settings& settings, Log& log) {
    const config::Surroundings& here = settings.sources.surroundings;
    Job job = Job::from(
        config::JsonValue::parse(config::read_text(*here.files, path, "job file"), path), here);
    job.select(options.selected);
    if (options.learn) learning.emplace(path, job, settings, log);
    return job;
  };
  const auto save_learnt = [&](const JobResult& result) {
    if (learning) learning->save(result);
  };
  return launch({detect_ci_system(), read_job, save_learnt}, load, reports);
}

}  // namespace cordon::job
