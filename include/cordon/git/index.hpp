#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon::git {

/// Whether the index has an entry at or beneath `path` that git never wrote to the checkout. That
/// is what a checkout or a merge leaves when the file is read-only. Knows versions 2 and 3 of the
/// format, with SHA-1.
bool has_unwritten_entry(std::string_view index, std::string_view path);

/// What the index stages, without the file data and caches that `git status` rewrites. Nothing if
/// these bytes are no index of version 2, 3 or 4.
std::optional<std::string> staged_content(std::string_view index);

}  // namespace cordon::git
