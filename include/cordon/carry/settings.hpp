#pragma once

#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>

#include "cordon/carry/tools.hpp"
#include "cordon/policy/environment.hpp"

// Takes the harmless part of a tool's settings. No I/O.
namespace cordon::carry {

/// A file or a variable as the command may see it, and what it depends on.
struct Carried {
  std::string text;  ///< Empty if nothing is left.
  bool had_credentials = false;
  std::set<std::string> locked_hosts;  ///< The registries that those were for.
  std::set<std::string> hosts;         ///< All that `text` names.
  std::set<std::string> paths;         ///< Starting with "/" or "~/".
  std::set<std::string> variables;     ///< Left for the tool to fill in.
};

/// what() says why, and quotes nothing of the file.
struct Unreadable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// `format` is npmrc, ini, env, words, toml, yaml or xml. Throws Unreadable or SetupError.
/// An npmrc keeps a credential that is only "${NAME}", if the command has NAME among `inside`.
Carried carry_file(const Tool& tool, std::string_view format, std::string_view text,
                   const policy::Environment& inside = {});

/// The tool's variables among the caller's. One that is a credential has no text.
std::map<std::string, Carried> carry_variables(const Tool& tool, const policy::Environment& caller);

/// Whether the variable would come in though no policy passes it. To withhold it, set it to "".
bool is_carried(const std::string& name, const policy::Environment& caller);

}  // namespace cordon::carry
