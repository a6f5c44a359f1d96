#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cordon/draft/change.hpp"

namespace cordon::draft {

/// "1 file", "12,345 files".
std::string counted(std::uint64_t count, std::string_view noun);
/// "a, b, c and 4 more".
std::string first_of(const std::vector<std::string>& names, std::size_t most = 3);
/// "3 added, 1 deleted".
std::string tally(const std::vector<Change>& changes);

/// In quotes, if a shell needs them.
std::string shell_word(const std::string& text);
/// What a command that cordon suggests needs to reach a draft. `directory` is "" if it needs no -C.
std::string flags_for(const std::string& directory, const std::string& name);

/// The directory on the way to `path`, such as node_modules, whose changes are only counted. "" if
/// there is none.
std::string_view fold_of(std::string_view path);

/// A key to sort by: the path, with the folded changes last.
std::pair<bool, std::string_view> reading_order(const Change& change);

/// The changes that a report has room for, in that order.
ChangeList bounded_list(std::string draft, std::vector<Change> changes);

}  // namespace cordon::draft
