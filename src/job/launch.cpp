#include "launch.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "cordon/config/text_file.hpp"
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

void print_table(const JobResult& result, const Settings& settings, Log& log) {
  for (const std::string& line : to_table(result)) log.say_masked(line);
  const auto was_refused = [](const StepResult& step) { return !step.refusals.empty(); };
  if (settings.verbosity == supervisor::Verbosity::kQuiet ||
      std::ranges::none_of(result.steps, was_refused))
    return;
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
