#include "step_report.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "cordon/config/ci_layer.hpp"
#include "cordon/sys/message.hpp"

namespace cordon::job {
namespace {

using Json = nlohmann::ordered_json;

/// Their values are fixed words that programs match on, and never the step's text.
constexpr std::string_view kCodeKeys[] = {"outcome", "verdict", "reason", "enforcedBy"};

void mask_strings(Json& value, const Masker& masker) {  // NOLINT(misc-no-recursion)
  if (value.is_string()) value = masker.mask(value.get<std::string>());
  if (!value.is_structured()) return;
  for (const auto& member : value.items()) {
    if (std::ranges::count(kCodeKeys, member.key()) == 0) mask_strings(member.value(), masker);
  }
}

std::string problem_of(const supervisor::Report& report) {
  switch (report.outcome) {
    case supervisor::Outcome::kTimeout:
      return kTimedOut;
    case supervisor::Outcome::kOom:
      return kOutOfMemory;
    case supervisor::Outcome::kSetupFailed:
      return kSandboxError;
    case supervisor::Outcome::kSignaled:
      return "signal " + std::to_string(report.signal.value_or(0));
    case supervisor::Outcome::kExited:
      break;
  }
  return report.exit_code == 0 ? "" : "exit code " + std::to_string(report.exit_code);
}

/// A step's services are reached by its `services` key, and need no rule.
learn::RuleTexts learnt_from(const supervisor::Report& report, const policy::NetworkPolicy& network,
                             const std::vector<policy::Rule>& known) {
  policy::NetworkPolicy own{.rules = known, .synthetic_range = network.synthetic_range};
  for (const policy::Rule& rule : network.rules) {
    if (rule.origin == config::kServiceOrigin) own.rules.push_back(rule);
  }
  return learn::missing_rules(report.network, policy::Judge(network), policy::Judge(own));
}

}  // namespace

bool is_own_failure(const StepResult& step) {
  return step.problem == kSandboxError || step.problem == kSupervisorDied ||
         step.problem == kOutputLost;
}

StepResult sandbox_error() {
  return {
      .status = Status::kFailed, .exit_code = supervisor::kExitFailure, .problem = kSandboxError};
}

void lose_output(StepResult& step) {
  step.lost.emplace_back("some of the step's output didn't reach the job's log");
  if (step.status == Status::kCancelled) return;
  step.status = Status::kFailed;
  step.problem = kOutputLost;
}

std::string violation_in(const supervisor::Report& report,
                         const std::vector<policy::Rule>& expected) {
  for (const supervisor::NetworkEntry& entry : report.network) {
    const auto expects = [&](const policy::Rule& rule) {
      const auto& [host, port] = entry.destination;
      // A look-up has no port.
      return rule.matches({host, port != 0 ? port : rule.ports.front().first});
    };
    if (policy::verdict_of(entry.reason) == policy::Verdict::kDenied &&
        std::ranges::none_of(expected, expects)) {
      return "tried a forbidden host";
    }
  }
  // Otherwise a flood of other attempts could hide a refusal.
  return report.network_omitted > 0 ? "too many hosts to record" : "";
}

std::string pack_report(supervisor::Report report, const policy::NetworkPolicy& network,
                        const Packing& packing) {
  const auto& [share, expected, known_rules] = packing;
  const learn::RuleTexts learnt =
      known_rules != nullptr ? learnt_from(report, network, *known_rules) : learn::RuleTexts();
  const bool learnt_in_part = report.network_omitted > 0;
  const std::string violation = violation_in(report, expected);
  Json refusals = Json::array();
  std::map<policy::Verdict, std::size_t> seen;
  for (const supervisor::NetworkEntry& entry : std::exchange(report.network, {})) {
    const policy::Verdict verdict = policy::verdict_of(entry.reason);
    if (++seen[verdict] > share) {
      report.network_omitted += entry.count;
      continue;
    }
    report.network.push_back(entry);
    if (verdict != policy::Verdict::kDenied) continue;
    refusals.push_back({entry.destination.text(), policy::code_of(entry.reason), entry.count});
  }
  if (report.planted.size() > share) {
    report.gaps.push_back(std::to_string(report.planted.size() - share) +
                          " more planted paths are not listed");
    report.planted.resize(share);
  }
  const Json packed = {{"exitCode", report.exit_code},
                       {"problem", problem_of(report)},
                       {"refusals", refusals},
                       {"refusalsOmitted", seen[policy::Verdict::kDenied] - refusals.size()},
                       {"violation", violation},
                       {"learnt", learnt},
                       {"learntInPart", learnt_in_part},
                       {"report", Json::parse(supervisor::to_json(report))}};
  return packed.dump(-1, ' ', false, Json::error_handler_t::replace);
}

StepResult unpack_report(std::string_view packed, int exit_code, const Masker& masker) {
  Json fields = Json::parse(packed, nullptr, false);
  if (fields.is_discarded()) {
    return {.status = Status::kFailed,
            .exit_code = exit_code != 0 ? exit_code : supervisor::kExitFailure,
            .problem = kSupervisorDied};
  }
  Json& report = fields.at("report");
  mask_strings(report, masker);
  if (report.contains("error") && report["error"].is_string()) {
    report["error"] = sys::shortened(report["error"].get<std::string>());
  }
  StepResult result{.status = fields.at("exitCode") == 0 ? Status::kPassed : Status::kFailed,
                    .exit_code = fields.at("exitCode").get<int>(),
                    .problem = fields.at("problem"),
                    .refusals_omitted = fields.at("refusalsOmitted"),
                    .violation = fields.at("violation"),
                    .planted = report.at("planted"),
                    .gaps = report.at("gaps"),
                    .lost = report.at("lost"),
                    .report = report.dump(-1, ' ', false, Json::error_handler_t::replace),
                    .learnt = fields.at("learnt").get<learn::RuleTexts>(),
                    .learnt_in_part = fields.at("learntInPart")};
  for (const Json& row : fields.at("refusals")) {
    result.refusals.push_back({masker.mask(row.at(0).get<std::string>()), row.at(1), row.at(2)});
  }
  return result;
}

}  // namespace cordon::job
