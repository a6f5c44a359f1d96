#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tree.hpp"

// The content of one file or link: copying it, and recognising it later.
namespace cordon::draft {

/// Makes `to` a copy of what `from` has at `path`, which isn't a directory. It gets `like`'s mode
/// and time, and its owner as far as the caller may give that. Returns false, with errno set, if
/// the source can't be opened. Otherwise throws SetupError, with `shown` as the name of the copy.
bool copy_entry(const Tree& from, const std::string& path, const Status& like, const Place& to,
                const std::string& shown);

void set_modified(Status& status, std::uint64_t nanoseconds);

std::uint64_t checksum(std::string_view bytes);

/// A checksum, or 0 for a file that is large or can't be read. That of git's index leaves out what
/// `git status` rewrites.
std::uint64_t digest_of(const Tree& tree, const std::string& path, const Status& status,
                        bool is_git_index);

}  // namespace cordon::draft
