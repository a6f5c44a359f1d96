#include <algorithm>

#include "cordon/sys/message.hpp"
#include "result.hpp"
#include "wording.hpp"

namespace cordon::job {
namespace {

/// GitHub drops a summary of more than 1 MiB, and the step may have written to it too.
constexpr std::size_t kMaxBytes = 512 << 10;
constexpr std::size_t kMostRefusals = 20;
constexpr std::size_t kOutputPerRefusal = 100;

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
    table += "| " + code(step.name) + (step.ports ? " (" + service_line(step) + ')' : "") + " | " +
             verdict_on(step) + " | " + time_of(step) + " | " +
             std::to_string(refusal_count(step)) + " |\n";
  }
  return table;
}

std::string refusals_table(const JobResult& job, std::size_t most) {
  std::string rows;
  for (const StepResult& step : job.steps) {
    const std::size_t shown = std::min(step.refusals.size(), most);
    const std::string start = "| " + code(step.name) + " | ";
    for (std::size_t i = 0; i < shown; ++i) {
      const Refusal& refusal = step.refusals[i];
      rows += start + code(refusal.destination) + " | " + refusal.reason + " | " +
              std::to_string(refusal.count) + " |\n";
    }
    if (shown < refusal_count(step)) {
      rows += start + "and " + std::to_string(refusal_count(step) - shown) + " more | | |\n";
    }
  }
  if (rows.empty()) return rows;
  return "\n| Step | Tried to reach | Refused because | Times |\n|---|---|---|--:|\n" + rows;
}

std::string planted_files(const JobResult& job, std::size_t most) {
  std::string text;
  for (const StepResult& step : job.steps) {
    if (step.planted.empty()) continue;
    text += '\n' + code(step.name) + " left files that programs outside the sandbox may run:\n\n";
    const std::size_t shown = std::min(step.planted.size(), most);
    for (std::size_t i = 0; i < shown; ++i) text += "- " + code(step.planted[i]) + '\n';
    if (shown < step.planted.size())
      text += "- " + std::to_string(step.planted.size() - shown) + " more\n";
  }
  return text;
}

std::string last_outputs(const JobResult& job, std::size_t most) {
  std::string text;
  for (const StepResult& step : job.steps) {
    const std::size_t shown = std::min(step.output.size(), most);
    if (step.status != Status::kFailed || shown == 0) continue;
    text += "\nThe last output of " + code(step.name) + ":\n\n" +
            code_block(step.output.substr(step.output.size() - shown));
  }
  return text;
}

}  // namespace

std::string to_markdown(const JobResult& job) {
  std::string head =
      "### cordon: " + code(job.name) + ' ' + std::string(word_for(job.status)) + '\n';
  if (job.error) head += '\n' + code_block(*job.error);
  if (!job.steps.empty()) head += steps_table(job);
  for (std::size_t most = kMostRefusals;; most /= 2) {
    std::string page = head + refusals_table(job, most) + planted_files(job, most) +
                       last_outputs(job, most * kOutputPerRefusal);
    if (page.size() <= kMaxBytes || most == 0) return page;
  }
}

}  // namespace cordon::job
