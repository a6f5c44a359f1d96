#pragma once

#include <set>
#include <string>

namespace cordon::view {

/// Copies the files, directories and links beneath the directory `from` into the directory
/// `to`, with their modes and times. Follows no link, and leaves out what can't be read. Throws
/// SetupError. The directories in `left_empty`, as "/a/b" from the top, aren't looked into.
void copy_tree(int from, int to, const std::set<std::string>& left_empty);

/// The same for only the `chosen` paths, and the directories that lead to them.
void copy_chosen(int from, int to, const std::set<std::string>& chosen);

/// Copies an open file's content, mode and times. Throws SetupError.
void copy_file(int from, int to);

}  // namespace cordon::view
