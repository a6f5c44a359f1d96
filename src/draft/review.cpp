#include "review.hpp"

#include <fcntl.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "cordon/policy/path.hpp"
#include "git_files.hpp"
#include "protection.hpp"

namespace cordon::draft {
namespace {

const Pending* change_at(const Part& part, const std::string& path) {
  const auto found = std::ranges::lower_bound(part.changes, path, {}, &Pending::path);
  return found != part.changes.end() && found->path == path ? &*found : nullptr;
}

bool holds_more(const Part& part, const std::string& directory) {
  const sys::Fd opened = part.host.open(directory, O_RDONLY | O_DIRECTORY);
  const auto is_known = [&](const std::string& name) {
    return change_at(part, beneath(directory, name)) != nullptr;
  };
  return !opened ||
         !std::ranges::all_of(names_in(opened.get(), part.host.path_of(directory)), is_known);
}

Conflict conflict_of(const Item& item) {
  const Part& part = *item.part;
  if (item.in_host.kind == Kind::kDirectory && item.after() != Kind::kDirectory &&
      !item.may_stay() && holds_more(part, item.path())) {
    return Conflict::kHoldsMore;
  }
  if (item.after() != Kind::kAbsent && item.in_host.kind == Kind::kAbsent) {
    const std::string parent = directory_of(item.path());
    const Pending* above = change_at(part, parent);
    const bool is_made = above != nullptr && above->base.kind != Kind::kDirectory;
    if (!is_made && !can_restore(part, part.host, parent)) return Conflict::kLostItsDirectory;
  }
  return part.host_is_unchanged(*item.pending, item.in_host) ? Conflict::kNone : Conflict::kChanged;
}

std::string shown(const Part& part, const std::string& path) {
  return part.is_git_directory() ? part.host.path_of(path) : path;
}

}  // namespace

bool Item::may_stay() const {
  return before() == Kind::kDirectory && after() == Kind::kAbsent && comes_and_goes(*part, path());
}

void check_for_conflict(Item& item) {
  item.in_host = item.part->host.status(item.path());
  item.conflict = conflict_of(item);
  item.change.conflicts = item.conflict != Conflict::kNone;
}

std::vector<Item> review(Draft& draft, const policy::Defaults& defaults,
                         const policy::Environment& caller) {
  std::vector<Item> items;
  std::optional<Protection> protection;
  for (Part& part : draft.parts) {
    std::set<std::string> parents;
    for (const Pending& pending : part.changes) parents.insert(directory_of(pending.path));
    for (const Pending& pending : part.changes) {
      if (!protection) protection.emplace(draft.parts, defaults, caller);
      Item item{.part = &part, .pending = &pending};
      const std::string reason = protection->reason(part, pending);
      if (!reason.empty()) item.protected_as = shown(part, reason);
      item.is_implied = (item.before() == Kind::kAbsent || item.after() == Kind::kAbsent) &&
                        parents.contains(pending.path);
      item.change = {.path = shown(part, pending.path),
                     .before = item.before(),
                     .after = item.after(),
                     .size = item.after() == Kind::kDirectory ? 0 : pending.now.stamp.size,
                     .is_protected = !reason.empty()};
      check_for_conflict(item);
      items.push_back(std::move(item));
    }
  }
  return items;
}

bool is_named(const Item& item, const std::vector<std::string>& paths) {
  if (paths.empty()) return true;
  const std::string absolute = item.part->host.path_of(item.path());
  return std::ranges::any_of(
      paths, [&](const std::string& path) { return policy::is_within(absolute, path); });
}

void choose_ancestors(const std::vector<Item>& items, std::vector<bool>& chosen,
                      bool (Item::*is_needed)() const) {
  std::set<std::pair<const Part*, std::string>> parents;
  for (std::size_t i = items.size(); i-- > 0;) {
    const Item& item = items[i];
    if ((item.*is_needed)() && parents.contains({item.part, item.path()})) chosen[i] = true;
    if (chosen[i]) parents.emplace(item.part, directory_of(item.path()));
  }
}

std::vector<Change> changes_of(const std::vector<Item>& items) {
  std::vector<Change> changes;
  for (const Item& item : items) {
    if (!item.is_implied || item.change.conflicts) changes.push_back(item.change);
  }
  return changes;
}

std::vector<std::string> protected_names(const std::vector<Item>& items) {
  std::set<std::string> names;
  for (const Item& item : items) {
    if (!item.protected_as.empty() && !item.is_implied) names.insert(item.protected_as);
  }
  return {names.begin(), names.end()};
}

}  // namespace cordon::draft
