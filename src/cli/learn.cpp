#include <algorithm>
#include <filesystem>

#include "cordon/learn/learner.hpp"
#include "cordon/policy/invalid.hpp"
#include "launch.hpp"

namespace cordon::cli {
namespace {

namespace fs = std::filesystem;
using policy::Invalid;

/// The flags that shaped this run and that the profile doesn't replace, each after a space.
std::string flags_to_repeat(const Arguments& arguments) {
  std::string names;
  for (const Flag& flag : policy_flags()) {
    const bool learnt = flag.name == "--allow" || flag.name == "--allow-private" ||
                        flag.name == "--upstream-resolves";
    const bool is_itself =
        flag.name == "--profile" && arguments.all(flag.name) == arguments.all("--out");
    if (!learnt && !is_itself && arguments.has(flag.name)) names.append(" ").append(flag.name);
  }
  return names;
}

int run_learner(const Arguments& arguments) {
  const auto path = arguments.last("--out");
  if (!path || path->empty()) {
    throw Invalid("cordon learn needs --out FILE, as in cordon learn --out cordon.json -- npm ci");
  }
  for (const std::string flag : {"--report", "--events"}) {
    const auto other = arguments.last(flag);
    if (other && !other->empty() &&
        fs::weakly_canonical(fs::absolute(*other)) == fs::weakly_canonical(fs::absolute(*path))) {
      throw Invalid("--out and " + flag + " name the same file; use two");
    }
  }
  if (arguments.last("--net").value_or("public") != "public") {
    throw Invalid("cordon learn always runs with --net public; remove --net, or use cordon run");
  }
  Arguments own = arguments;
  own.values.erase("--net");
  learn::Learner learner(*path, flags_to_repeat(own), arguments.has("--paths"));
  return launch(own, {[&](auto& sources) { learner.before_resolving(sources); },
                      [&](auto& request) { learner.before_running(request); },
                      [&](auto& report) { learner.after_running(report); }})
      .exit_code;
}

}  // namespace

Command learn_command() {
  std::vector<Flag> flags = launch_flags(
      {{"--out", "", "FILE", "The profile to write, or to add to if it exists", "Options"},
       {"--paths", "", "", "Decrypt HTTPS, and write rules for its methods, paths and branches",
        "Options"}});
  std::ranges::find(flags, "--net", &Flag::name)->help = "Always public while learning";
  return {
      .name = "learn",
      .operands = "--out FILE [--] COMMAND [ARG...]",
      .summary = "Run with the public internet open, then write the smallest profile for that run",
      .examples =
          "cordon learn --out cordon.json -- npm ci\n"
          "cordon run --profile cordon.json -- npm ci\n",
      .flags = std::move(flags),
      .wraps_command = true,
      .main = run_learner,
  };
}

}  // namespace cordon::cli
