#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cordon/state/directory.hpp"
#include "part.hpp"

namespace cordon::draft {

/// One draft's directory. docs/drafts.md describes what it holds. Everything throws SetupError.
class Draft {
 public:
  /// `drafts` is the directory that holds them all.
  static std::unique_ptr<Draft> open_or_make(const state::Directory& drafts,
                                             const std::string& workspace, const std::string& name);
  /// That of `directory`, or else of the nearest directory above it that has one. Null if none has.
  static std::unique_ptr<Draft> find(const state::Directory& drafts, std::string directory,
                                     const std::string& name);
  static std::vector<std::unique_ptr<Draft>> all(const state::Directory& drafts);

  Draft(const state::Directory& drafts, std::string key, state::Directory directory);

  /// The draft of the same name of the nearest directory above this one's workspace, or null.
  std::unique_ptr<Draft> nearest_above_with_changes() const;

  const std::string& workspace() const { return workspace_; }
  std::string name() const;
  /// "the draft" or "the draft NAME".
  std::string title() const;
  const state::Directory& directory() const { return directory_; }

  /// Until this object is gone. `action` is as in "cannot ACTION the draft".
  void lock(const std::string& action);
  bool is_in_use() const;
  /// Whether the last command to have it left it without changes. Looks at no tree.
  bool is_known_to_be_empty() const;

  /// From now on the draft covers this git directory too.
  void cover_repository(const std::string& path);
  /// Refuses a newer format. The workspace's part comes first.
  void open_parts();

  /// `cordon apply` lists the files that it is about to make beside the user's.
  void note_staged(const std::vector<std::string>& paths) const;
  void remove_staged() const;

  void remove();

  std::deque<Part> parts;

 private:
  std::optional<std::string> read(const std::string& name) const;

  sys::Fd drafts_;
  std::string key_;
  state::Directory directory_;
  std::string workspace_;
  sys::Fd lock_;
};

/// Empty if there is none and `create` is false.
state::Directory open_drafts(const policy::Environment& caller, const hostfs::HostFiles& files,
                             bool create);

/// Removes what is left of drafts whose removal was cut short.
void finish_removals(const state::Directory& drafts);

}  // namespace cordon::draft
