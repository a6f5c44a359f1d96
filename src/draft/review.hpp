#pragma once

#include <string>
#include <vector>

#include "cordon/draft/change.hpp"
#include "cordon/policy/defaults.hpp"
#include "cordon/policy/environment.hpp"
#include "store.hpp"

namespace cordon::draft {

enum class Conflict {
  kNone,
  kChanged,
  kLostItsDirectory,
  kHoldsMore,  ///< A directory that is to go has gained files on the host.
};

/// A change with all that is known about it.
struct Item {
  const std::string& path() const { return pending->path; }
  Kind before() const { return pending->base.kind; }
  Kind after() const { return pending->now.kind; }
  bool adds_directory() const { return after() == Kind::kDirectory && before() != after(); }
  bool removes_directory() const { return before() == Kind::kDirectory && before() != after(); }
  /// A directory that git removed for being empty, which on the host it may no longer be.
  bool may_stay() const;

  Part* part;
  const Pending* pending;
  Status in_host;
  Conflict conflict = Conflict::kNone;
  std::string protected_as;  ///< The path to name, if it is protected.
  /// A directory that comes or goes with what it holds, and so needs no mention.
  bool is_implied = false;
  Change change;
};

/// Every change of the parts, whose changes have been found. Parents come before their children.
/// Throws SetupError.
std::vector<Item> review(Draft& draft, const policy::Defaults& defaults,
                         const policy::Environment& caller);

/// Looks at the host again, and updates the item.
void check_for_conflict(Item& item);

/// Whether the item is at or beneath one of the absolute `paths`, or there are none.
bool is_named(const Item& item, const std::vector<std::string>& paths);

/// Adds to `chosen` each item above a chosen one for which `is_needed` holds.
void choose_ancestors(const std::vector<Item>& items, std::vector<bool>& chosen,
                      bool (Item::*is_needed)() const);

/// Those to tell the user of.
std::vector<Change> changes_of(const std::vector<Item>& items);
/// Each once.
std::vector<std::string> protected_names(const std::vector<Item>& items);

}  // namespace cordon::draft
