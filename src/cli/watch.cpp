#include "cordon/watch/watch.hpp"

#include "command.hpp"
#include "cordon/policy/invalid.hpp"

namespace cordon::cli {
namespace {

int watch_sandboxes(const Arguments& arguments) {
  const std::vector<std::string>& names = arguments.operands;
  if (names.size() > 1) throw policy::Invalid("cordon watch takes one NAME, or none to watch all");
  watch::watch(names.empty() ? std::nullopt : std::optional(names.front()),
               arguments.has("--json"));
  return 0;
}

}  // namespace

Command watch_command() {
  return {
      .name = "watch",
      .operands = "[NAME]",
      .summary = "See where running sandboxes connect, and answer --ask",
      .examples =
          "cordon watch\n"
          "cordon watch work --json | jq 'select(.event == \"question\")'\n",
      .flags = {{"--json", "", "", "Print one JSON object a line, even on a terminal", "Options"}},
      .main = watch_sandboxes,
  };
}

}  // namespace cordon::cli
