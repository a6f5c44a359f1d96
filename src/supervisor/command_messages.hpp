#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "cordon/policy/policy.hpp"

// What is said of a command's end, whether it was the first or a further one.
namespace cordon::supervisor {

/// `error` is the errno of execve.
std::string why_not_executed(const policy::Policy& policy, const std::string& program, int error);

/// The wait status of a command that couldn't be executed. Its own may be a crash, since a filter
/// can refuse the exit too.
int status_of_unexecuted(int error);

/// Nothing unless `exit_code` points to the seccomp filter.
std::optional<std::string> seccomp_death(const policy::SeccompPolicy& seccomp, int exit_code,
                                         bool by_signal);

std::string timed_out_after(std::chrono::milliseconds timeout, const policy::Cap& cap = {},
                            const std::string& when = {});

}  // namespace cordon::supervisor
