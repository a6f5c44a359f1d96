#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cordon/cli/command.hpp"

namespace cordon::cli {

/// Only the chosen command's tables are built, since every launch pays for them.
struct CommandEntry {
  std::string_view name;
  Command (*make)();
};

std::span<const CommandEntry> commands();

Command completions_command();

/// Parses what follows the command's name. Arguments::has("--help") tells whether help was asked
/// for. Throws policy::Invalid.
Arguments parse_arguments(const Command& command, std::span<const char* const> words);

inline constexpr Flag kHelpFlag{"--help", "-h", "", "Show this help", "Help"};

std::string general_help();
std::string command_help(const Command& command);

/// Writes to standard output. Throws SetupError.
void print(std::string_view text);

}  // namespace cordon::cli
