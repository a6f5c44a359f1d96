#include <algorithm>
#include <array>

#include "cordon/sys/message.hpp"
#include "result.hpp"
#include "wording.hpp"

namespace cordon::job {
namespace {

constexpr std::size_t kRefusalsShown = 3;

std::string refusals_of(const StepResult& step) {
  if (step.refusals.empty()) return "-";
  std::string text;
  const std::size_t shown = std::min(step.refusals.size(), kRefusalsShown);
  for (std::size_t i = 0; i < shown; ++i)
    text += (i > 0 ? ", " : "") + step.refusals[i].destination;
  const std::size_t more = refusal_count(step) - shown;
  return more > 0 ? text + " and " + std::to_string(more) + " more" : text;
}

std::size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

std::vector<std::string> to_table(const JobResult& job) {
  std::vector<std::array<std::string, 4>> rows = {{"STEP", "RESULT", "TIME", "REFUSED"}};
  for (const StepResult& step : job.steps) {
    rows.push_back({sys::printable(step.name) + (step.ports ? " (service)" : ""), verdict_on(step),
                    time_of(step), refusals_of(step)});
  }
  std::array<std::size_t, 3> widths{};
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      widths[i] = std::max(widths[i], characters_in(row[i]));
    }
  }

  std::vector<std::string> lines;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      line += row[i] + std::string(widths[i] + 2 - characters_in(row[i]), ' ');
    }
    lines.push_back(line + row.back());
  }
  lines.push_back("job " + job.name + ": " + std::string(word_for(job.status)));
  return lines;
}

}  // namespace cordon::job
