#pragma once

#include <string>

#include "cordon/control/exec_request.hpp"

namespace cordon::supervisor {

/// `cordon exec`: runs a command in the sandbox `name`, on this process's streams and terminal, and
/// passes signals on. It fills in the streams of `request`. Returns the exit status, and may leave
/// threads behind. Throws SetupError, policy::Invalid or control::Refusal.
int exec(const std::string& name, control::ExecRequest request, bool quiet);

}  // namespace cordon::supervisor
