#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon::config {

bool is_glob(std::string_view pattern);

/// The existing paths that `pattern` matches beneath `directory`, sorted. `*`, `?` and `[...]` stay
/// within one name and match a leading dot; `**` is any number of directories, and follows no link.
/// Throws policy::Invalid rather than look at more than a million entries.
std::vector<std::string> expand_glob(const std::string& directory, std::string_view pattern);

}  // namespace cordon::config
