#pragma once

#include <string>
#include <string_view>

// For what is quicker kept than worked out again. It lies in System V shared memory, so no command
// can reach it, whatever it is granted: every sandbox has its own IPC namespace. Two names may
// share an entry, and nothing here reports a failure, so check what you read.
namespace cordon::state {

/// Empty unless this user has written it, with this version of cordon, since the last boot.
std::string read_cache(const std::string& name);

void write_cache(const std::string& name, std::string_view bytes);

}  // namespace cordon::state
