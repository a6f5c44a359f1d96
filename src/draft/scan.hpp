#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "manifest.hpp"
#include "tree.hpp"

namespace cordon::draft {

/// Deeper than this, or beneath a longer path, a directory isn't entered.
inline constexpr std::size_t kMaxDepth = 128;
inline constexpr std::size_t kMaxDirectoryLength = 3800;

struct Difference {
  std::string path;
  Status now;
};

struct Scan {
  std::vector<Difference> differences;  ///< Sorted, so a directory comes before what it holds.
  std::set<std::string> closed;         ///< Directories that couldn't be read.
  std::set<std::string> too_deep;
};

/// The paths whose kind, mode or stamp on this `side` isn't as in the manifest. It neither looks at
/// nor enters the `mount_points`, and takes them for directories. Throws SetupError.
Scan scan(const Tree& tree, const Manifest& manifest, Stamp Entry::* side,
          const std::set<std::string>& mount_points = {});

}  // namespace cordon::draft
