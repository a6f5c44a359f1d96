#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/config/keys.hpp"
#include "cordon/config/policy_sources.hpp"

namespace cordon::cli {

using config::Flag;

/// A parsed command line.
struct Arguments {
  bool has(std::string_view flag) const { return values.contains(flag); }
  /// Every value that was given, in order. A switch has the value "true".
  const std::vector<std::string>& all(std::string_view flag) const;
  std::optional<std::string> last(std::string_view flag) const;

  std::map<std::string, std::vector<std::string>, std::less<>> values;  ///< By Flag::name.
  std::vector<std::string> operands;
};

struct Command {
  std::string_view name;
  std::string_view operands;  ///< As the usage line shows them.
  std::string_view summary;
  std::string_view examples;
  std::vector<Flag> flags;
  /// Everything from the first operand on belongs to the sandboxed command.
  bool wraps_command = false;
  /// Returns the exit status. An exception is said on stderr, and gives 125.
  int (*main)(const Arguments&) = nullptr;
  /// With `wraps_command`: this many operands are cordon's own, and flags may follow them.
  std::size_t operands_before_command = 0;
};

Command run_command();
Command start_command();
Command exec_command();
Command ps_command();
Command logs_command();
Command stop_command();
Command allow_command();
Command deny_command();
Command watch_command();
Command learn_command();
Command explain_command();
Command job_command();
Command github_step_command();
Command gitlab_driver_command();
Command diff_command();
Command apply_command();
Command discard_command();
Command drafts_command();
Command homes_command();
Command doctor_command();
Command profiles_command();
Command completions_command();

/// Only the chosen command's tables are built, since every launch pays for them.
struct CommandEntry {
  std::string_view name;
  Command (*make)();
};

inline constexpr CommandEntry kCommands[] = {
    {"run", run_command},
    {"start", start_command},
    {"exec", exec_command},
    {"ps", ps_command},
    {"logs", logs_command},
    {"stop", stop_command},
    {"allow", allow_command},
    {"deny", deny_command},
    {"watch", watch_command},
    {"learn", learn_command},
    {"explain", explain_command},
    {"job", job_command},
    {"github-step", github_step_command},
    {"gitlab-driver", gitlab_driver_command},
    {"diff", diff_command},
    {"apply", apply_command},
    {"discard", discard_command},
    {"drafts", drafts_command},
    {"homes", homes_command},
    {"doctor", doctor_command},
    {"profiles", profiles_command},
    {"completions", completions_command},
};

/// Parses what follows the command's name. Arguments::has("--help") tells whether help was asked
/// for. Throws policy::Invalid.
Arguments parse_arguments(const Command& command, std::span<const char* const> words);

inline constexpr Flag kHelpFlag{"--help", "-h", "", "Show this help", "Help"};

std::string general_help();
std::string command_help(const Command& command);

/// Writes to standard output. Throws SetupError.
void print(std::string_view text);

/// `own`, then every flag that shapes a sandbox, with --profile, --srt-settings and --ceiling.
std::vector<Flag> policy_flags(std::vector<Flag> own = {});

/// What those flags say. Throws policy::Invalid.
config::PolicySources policy_sources(const Arguments& arguments);

}  // namespace cordon::cli
