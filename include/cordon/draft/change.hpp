#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::draft {

/// Manifests store these numbers.
enum class Kind : std::uint8_t { kAbsent, kFile, kDirectory, kLink, kSpecial, kUnreadable };

/// One path at which a draft differs from the host's files, as the user is told of it.
struct Change {
  /// "added", "modified" or "deleted".
  std::string_view verb() const;
  /// "file", "directory", "link" or "special": what it is now, or what was deleted.
  std::string_view type() const;

  /// From the workspace; absolute in the git directory outside a linked worktree.
  std::string path;
  Kind before = Kind::kAbsent;
  Kind after = Kind::kAbsent;
  std::uint64_t size = 0;
  bool is_protected = false;
  bool conflicts = false;  ///< The host's copy has changed too.
};

/// What a report says of a workspace whose writes didn't reach the host.
struct ChangeList {
  std::string draft;  ///< Empty for --workspace discard.
  std::vector<Change> changes;
  std::uint64_t omitted = 0;
};

}  // namespace cordon::draft
