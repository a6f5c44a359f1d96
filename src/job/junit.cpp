#include <algorithm>

#include "cordon/sys/message.hpp"
#include "result.hpp"
#include "wording.hpp"

namespace cordon::job {
namespace {

/// XML has no way to write most control characters, nor invalid UTF-8, so those are spelt out.
std::string escaped(std::string_view text) {
  std::string xml;
  for (const char c : sys::printable(text)) {
    const bool markup = std::string_view("<>&\"").find(c) != std::string_view::npos;
    xml += markup ? "&#" + std::to_string(c) + ';' : std::string(1, c);
  }
  return xml;
}

std::string escaped_lines(std::string_view text) {
  std::string xml;
  for (std::size_t end = 0; (end = text.find_first_of("\n\t")) != std::string_view::npos;) {
    xml += escaped(text.substr(0, end)) + text[end];
    text.remove_prefix(end + 1);
  }
  return xml + escaped(text);
}

std::string attribute(std::string_view name, std::string_view value) {
  return ' ' + std::string(name) + "=\"" + escaped(value) + '"';
}

std::string element(const std::string& name, std::string_view text) {
  return text.empty() ? "" : "      <" + name + '>' + escaped_lines(text) + "</" + name + ">\n";
}

/// The element that marks a step as other than passed. A tolerated failure must not turn a
/// dashboard red when the job is green.
std::string_view marker_for(Status status) {
  if (status == Status::kFailed) return "failure";
  if (status == Status::kCancelled) return "error";
  return status == Status::kPassed ? "" : "skipped";
}

std::string test_case(const JobResult& job, const StepResult& step) {
  std::string xml = "    <testcase" + attribute("classname", job.name) +
                    attribute("name", step.name) + attribute("time", seconds(step.duration)) +
                    ">\n";
  if (const std::string marker(marker_for(step.status)); !marker.empty()) {
    xml += "      <" + marker + attribute("message", verdict_on(step)) + "/>\n";
  }
  std::string notes = step.ports ? service_line(step) + '\n' : "";
  for (const std::string& service : step.services) notes += "uses the service " + service + '\n';
  for (const Refusal& refusal : step.refusals) {
    notes += "refused " + refusal.destination + " (" + refusal.reason + ")\n";
  }
  if (step.refusals_omitted > 0)
    notes += "refused " + std::to_string(step.refusals_omitted) + " more\n";
  for (const std::string& gap : step.gaps) notes += "gap: " + gap + '\n';
  for (const std::string& loss : step.lost) notes += "lost: " + loss + '\n';
  return xml + element("system-out", step.output) + element("system-err", notes) +
         "    </testcase>\n";
}

}  // namespace

std::string to_junit(const JobResult& job) {
  std::vector<StepResult> steps = job.steps;
  if (job.error)
    steps.push_back({.name = "set-up", .status = Status::kFailed, .problem = *job.error});
  const auto marked = [&](std::string_view marker) {
    return std::to_string(std::ranges::count_if(
        steps, [&](const StepResult& step) { return marker_for(step.status) == marker; }));
  };
  const std::string totals =
      attribute("name", job.name) + attribute("tests", std::to_string(steps.size())) +
      attribute("failures", marked("failure")) + attribute("errors", marked("error")) +
      attribute("time", seconds(job.duration));

  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites" + totals +
                    ">\n  <testsuite" + totals + attribute("skipped", marked("skipped")) + ">\n";
  for (const StepResult& step : steps) xml += test_case(job, step);
  return xml + "  </testsuite>\n</testsuites>\n";
}

}  // namespace cordon::job
