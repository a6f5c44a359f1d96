#pragma once

#include <fcntl.h>

#include <string>

namespace cordon::state {

/// Removes a file or tree that a sandbox has had, following no link, whatever its depth and modes.
/// One that is missing counts as removed. On failure: false, with errno set.
bool remove_tree(const std::string& path, int base = AT_FDCWD);

}  // namespace cordon::state
