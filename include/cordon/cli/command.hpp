#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::cli {

/// One option. Parsing, --help, the completions and the test of the man page all read these.
struct Flag {
  std::string_view name;   ///< "--allow"; or "-C" if it has no long form.
  std::string_view alias;  ///< "-a", or empty.
  /// "RULE", "FILE", "PATH", "DIR", choices as in "rw|ro", or empty for a switch.
  std::string_view value;
  std::string_view help;
  std::string_view group;  ///< The heading in --help.
};

/// A parsed command line.
struct Arguments {
  bool has(std::string_view flag) const;
  /// Every value that was given, in order.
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
};

Command run_command();
Command learn_command();
Command explain_command();
Command job_command();
Command github_step_command();
Command gitlab_driver_command();
Command doctor_command();
Command profiles_command();

}  // namespace cordon::cli
