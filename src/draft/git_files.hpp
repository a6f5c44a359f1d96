#pragma once

#include <string>
#include <vector>

#include "part.hpp"

// What git's own files mean, where comparing them byte for byte would mislead. `git gc` moves refs
// into one file and removes empty directories, and git starts it unasked.
namespace cordon::draft {

/// Whether git makes and removes this directory as it needs to.
bool comes_and_goes(const Part& part, const std::string& directory);
/// Whether `directory` is in `tree`, or only such directories are missing on the way to it.
bool can_restore(const Part& part, const Tree& tree, std::string directory);
/// Makes those. A failure shows when the directory is used.
void restore(const Part& part, const Tree& tree, const std::string& directory);

/// Whether `path` is a ref that `tree` has in its packed-refs, with the value that it had in
/// `base`.
bool is_packed(const Part& part, const Tree& tree, const std::string& path, const Entry& base);

struct Ref {
  std::string name;
  std::string commit;
};
/// What the host's file at `path` points to and the copy's doesn't.
std::vector<Ref> refs_only_on_host(const Part& part, const std::string& path);

/// Whether an ordinary run would keep all of this change to a repository's config.
bool is_harmless_config(const Part& part, const Pending& change);

}  // namespace cordon::draft
