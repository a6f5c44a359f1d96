#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

/// Judges the config files that a command wrote. What it chose never reaches the host's file as
/// text, only as values of keys that make git run nothing and send nothing elsewhere.
namespace cordon::git {

struct Merged {
  std::string text;
  std::vector<std::string> dropped;  ///< Keys whose change wasn't taken over.
};

/// The command was given `given` and left `left`. Makes the harmless ones of those changes to
/// `current`, the host's file as it is now, and keeps the rest of that as it was written.
Merged merge_changes(std::string_view given, std::string_view left, std::string_view current);

/// Whether `after` may take the place of `before` as it is written, since it has only such changes.
bool differs_harmlessly(std::string_view before, std::string_view after);

/// Whether `text` is what `git init` or `git clone` writes, and nothing that git would run.
/// `is_commands` tells whether the command could write to a path, which is relative to the file.
bool is_inert_config(std::string_view text,
                     const std::function<bool(const std::string&)>& is_commands);

}  // namespace cordon::git
