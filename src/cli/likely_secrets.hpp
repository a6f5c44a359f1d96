#pragma once

#include <string>
#include <vector>

#include "command.hpp"
#include "cordon/policy/value_mask.hpp"

// For what is said before the values of a run's secrets have been read. The caller's shell may have
// put one in any argument.
namespace cordon::cli {

/// Gives "$NAME" for each of the caller's variables that --secret names. If a file of settings may
/// bind more, it does so for each whose name suggests a secret too.
policy::ValueMask likely_secrets(const Arguments& arguments);

/// The command under that mask. Under --secret-file, "..." stands for its arguments.
std::vector<std::string> command_without_secrets(const Arguments& arguments);

}  // namespace cordon::cli
