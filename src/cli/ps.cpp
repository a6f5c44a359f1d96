#include <algorithm>
#include <array>
#include <ctime>

#include "command.hpp"
#include "cordon/control/client.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/sys/message.hpp"

namespace cordon::cli {
namespace {

using control::Json;
using Row = std::array<std::string, 6>;

constexpr std::size_t kMaxCommandShown = 60;

std::string age_since(std::time_t start) {
  const std::time_t seconds = std::max<std::time_t>(std::time(nullptr) - start, 0);
  if (seconds < 120) return std::to_string(seconds) + "s";
  if (seconds < 7200) return std::to_string(seconds / 60) + "m";
  return seconds < 172'800 ? std::to_string(seconds / 3600) + "h"
                           : std::to_string(seconds / 86'400) + "d";
}

Row row_of(const Json& status) {
  Row row = {status.value("name", ""), std::to_string(status.value("pid", 0)), "-", "-", "-", "-"};
  if (!status.value("answers", false)) {
    row.back() = "(doesn't answer: suspended, or still starting)";
    return row;
  }
  std::string command;
  for (const std::string& word : control::strings_at(status, "command")) {
    command += (command.empty() ? "" : " ") + word;
  }
  if (command.size() > kMaxCommandShown) command = command.substr(0, kMaxCommandShown) + "...";
  row[2] = age_since(status.value("startedAt", std::time_t{0}));
  row[3] = std::to_string(status.value("commands", 0));
  row[4] = sys::printable(status.value("workspace", ""));
  if (!command.empty()) row[5] = sys::printable(command);
  return row;
}

std::string table_of(const std::vector<Json>& statuses) {
  std::vector<Row> rows = {{"NAME", "PID", "AGE", "EXECS", "WORKSPACE", "COMMAND"}};
  for (const Json& status : statuses) rows.push_back(row_of(status));
  std::array<std::size_t, std::tuple_size_v<Row>> widths{};
  for (const Row& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at)
      widths[at] = std::max(widths[at], row[at].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t at = 0; at + 1 < row.size(); ++at) {
      text.append(row[at]).append(widths[at] + 2 - row[at].size(), ' ');
    }
    text.append(row.back()).append("\n");
  }
  return text;
}

int ps(const Arguments& arguments) {
  if (!arguments.operands.empty())
    throw policy::Invalid("cordon ps takes no name; it lists them all");
  if (arguments.has("--names")) {
    for (const std::string& name : control::list_names()) print(name + '\n');
    return 0;
  }
  const std::vector<Json> statuses = control::list_sandboxes();
  if (statuses.empty() && control::seems_sandboxed()) {
    sys::say("none can be seen from inside a sandbox; run this command in a terminal outside");
  }
  print(arguments.has("--json") ? Json(statuses).dump(2, ' ', true) + '\n' : table_of(statuses));
  return 0;
}

}  // namespace

Command ps_command() {
  return {
      .name = "ps",
      .summary = "List your named sandboxes",
      .examples = "cordon ps\ncordon ps --json | jq -r '.[].name'\n",
      .flags = {{"--json", "", "", "Print JSON", ""},
                {"--names", "", "", "Print only the names", ""}},
      .main = ps,
  };
}

}  // namespace cordon::cli
