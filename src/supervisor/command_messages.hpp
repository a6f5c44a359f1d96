#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "cordon/config/resolve.hpp"
#include "cordon/policy/policy.hpp"

// What is said of a command's end, whether it was the first or a further one.
namespace cordon::supervisor {

/// `error` is the errno of execve.
std::string why_not_executed(const policy::Policy& policy, const std::string& program, int error);

/// The wait status of a command that couldn't be executed. Its own may be a crash, since a filter
/// can refuse the exit too.
int status_of_unexecuted(int error);

/// Nothing unless `exit_code` points to --exec or the seccomp filter.
std::optional<std::string> refusal_behind(const policy::Policy& policy, int exit_code,
                                          bool by_signal);

std::string timed_out_after(std::chrono::milliseconds timeout, const policy::Cap& cap = {},
                            const std::string& when = {});

/// Whether the remedy at the end of `line` is a flag that starts like `flag`.
bool offers(std::string_view line, const std::string& flag);

/// Most lines that offer a flag come from code that knows no ceiling, so this adds the condition.
std::string with_proviso(const std::string& line, const std::vector<config::Ceiling>& ceilings);

}  // namespace cordon::supervisor
