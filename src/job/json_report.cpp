#include <nlohmann/json.hpp>

#include "result.hpp"
#include "wording.hpp"

namespace cordon::job {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const StepResult& step) {
  Json refusals = Json::array();
  for (const Refusal& refusal : step.refusals) {
    refusals.push_back({{"destination", refusal.destination},
                        {"reason", refusal.reason},
                        {"count", refusal.count}});
  }
  Json service;
  if (step.ports) {
    service = {{"ports", *step.ports},
               {"readyMs", step.ready_after ? Json(step.ready_after->count()) : Json()}};
  }
  return {{"name", step.name},
          {"status", word_for(step.status)},
          {"exitCode", step.exit_code ? Json(*step.exit_code) : Json()},
          {"problem", step.problem.empty() ? Json() : Json(step.problem)},
          {"durationMs", step.duration.count()},
          {"service", service},
          {"services", step.services},
          {"refused", refusals},
          {"refusedOmitted", step.refusals_omitted},
          {"gaps", step.gaps},
          {"lost", step.lost},
          {"report", step.report.empty() ? Json() : Json::parse(step.report)}};
}

}  // namespace

std::string to_json(const JobResult& job) {
  Json steps = Json::array();
  for (const StepResult& step : job.steps) steps.push_back(json_of(step));
  const Json report = {{"version", 1},
                       {"name", job.name},
                       {"status", word_for(job.status)},
                       {"exitCode", job.exit_code},
                       {"error", job.error ? Json(*job.error) : Json()},
                       {"lost", job.lost},
                       {"durationMs", job.duration.count()},
                       {"steps", steps}};
  return report.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace cordon::job
