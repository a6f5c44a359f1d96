#include <algorithm>

#include "cordon/job/result.hpp"
#include "cordon/sys/message.hpp"
#include "wording.hpp"

namespace cordon::job {
namespace {

/// GitHub drops a summary of more than 1 MiB, so a flood of refusals could otherwise erase it.
constexpr std::size_t kRefusalsShown = 20;
constexpr std::size_t kOutputShown = 2000;

/// Only in a code span does a host name not become a link, nor "@name" a mention. A backtick would
/// end the span and a bar the table's cell, so those are spelt out, as control characters are.
std::string code(std::string_view text) {
  std::string span = "`";
  for (const char c : sys::printable(text)) {
    span += c == '`' ? "\\x60" : c == '|' ? "\\x7c" : std::string(1, c);
  }
  return span + '`';
}

/// An indented block has no fence for its content to close.
std::string code_block(std::string_view text) {
  std::string block;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    block += "    " + sys::printable(text.substr(0, end - (text[end - 1] == '\n' ? 1 : 0))) + '\n';
    text.remove_prefix(end);
  }
  return block;
}

std::string steps_table(const JobResult& job) {
  std::string table = "\n| Step | Result | Time | Refused |\n|---|---|--:|--:|\n";
  for (const StepResult& step : job.steps) {
    table += "| " + code(step.name) + " | " + verdict_on(step) + " | " + time_of(step) + " | " +
             std::to_string(step.refusals.size()) + " |\n";
  }
  return table;
}

std::string refusals_table(const JobResult& job) {
  std::string rows;
  for (const StepResult& step : job.steps) {
    const std::size_t shown = std::min(step.refusals.size(), kRefusalsShown);
    const std::string start = "| " + code(step.name) + " | ";
    for (std::size_t i = 0; i < shown; ++i) {
      const Refusal& refusal = step.refusals[i];
      rows += start + code(refusal.destination) + " | " + refusal.reason + " | " +
              std::to_string(refusal.count) + " |\n";
    }
    if (shown < step.refusals.size()) {
      rows += start + "and " + std::to_string(step.refusals.size() - shown) + " more | | |\n";
    }
  }
  if (rows.empty()) return rows;
  return "\n| Step | Tried to reach | Refused because | Times |\n|---|---|---|--:|\n" + rows;
}

}  // namespace

std::string to_markdown(const JobResult& job) {
  std::string page =
      "### cordon: " + code(job.name) + ' ' + std::string(word_for(job.status)) + '\n';
  if (job.error) return page + '\n' + code_block(*job.error);
  page += steps_table(job) + refusals_table(job);
  for (const StepResult& step : job.steps) {
    if (step.status != Status::kFailed || step.output.empty()) continue;
    const std::size_t start = step.output.size() - std::min(step.output.size(), kOutputShown);
    page +=
        "\nThe last output of " + code(step.name) + ":\n\n" + code_block(step.output.substr(start));
  }
  return page;
}

}  // namespace cordon::job
