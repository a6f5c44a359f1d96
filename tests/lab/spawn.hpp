#pragma once

#include "lab/process.hpp"

namespace cordon::lab {

/// Starts `command` in the calling thread's namespaces. `options` are taken as they are: the
/// defaults that depend on a World have been filled in.
Process start_process(const Args& command, const Options& options);

/// Runs a set-up tool with every privilege that the lab has.
Result run_as_admin(const Args& command, const std::string& input = {});

/// Kills what processes() lists, and waits for it to go.
void end_processes();

}  // namespace cordon::lab
