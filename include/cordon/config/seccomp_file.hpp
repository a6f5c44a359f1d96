#pragma once

#include <string>
#include <string_view>

#include "cordon/policy/seccomp.hpp"

namespace cordon::config {

/// Reads Docker's seccomp format, for this architecture and kernel and a process with no
/// capabilities. `file` names it in messages. Throws policy::Invalid.
policy::SyscallFilter parse_seccomp_file(std::string_view text, const std::string& file);

}  // namespace cordon::config
