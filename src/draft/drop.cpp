// What is dropped isn't copied back. It leaves the copy and the manifest, so that the next launch
// takes it for a new file of the host's.

#include "apply.hpp"
#include "cordon/state/remove_tree.hpp"
#include "cordon/sys/error.hpp"

namespace cordon::draft {
namespace {

void remove_from_copy(const Item& item) {
  const Place place = item.part->copy.place(item.path());
  if (place.directory ? !state::remove_tree(place.name, place.fd()) : !is_missing())
    sys::fail("remove " + item.part->copy.path_of(item.path()));
}

/// Its other files may stay deleted, so a directory does come back at once.
void restore_directory(const Item& item) {
  const Tree& copy = item.part->copy;
  const mode_t mode = item.pending->base.mode;
  const Status like = item.in_host.kind == Kind::kDirectory ? item.in_host : copy.status("");
  if (item.removes_directory()) remove_from_copy(item);
  if ((item.removes_directory() && !copy.make_directory(item.path(), like)) ||
      !copy.set_directory_mode(item.path(), mode)) {
    sys::fail("write " + copy.path_of(item.path()));
  }
}

}  // namespace

void drop(Draft& draft, const std::vector<Item>& items) {
  override_own_modes();
  for (const Part& part : draft.parts) part.forget_changes();
  // These go first, since they make room on a full disk.
  for (const Item& item : items) {
    if (item.before() == Kind::kAbsent) remove_from_copy(item);
  }
  for (const Item& item : items) {
    if (item.before() == Kind::kDirectory) {
      restore_directory(item);
    } else {
      item.part->manifest.erase(item.path());
    }
  }
  // A file that left the copy before the manifest would seem to have been deleted by the command.
  for (Part& part : draft.parts) {
    if (part.has_manifest()) part.save_manifest();
  }
  for (const Item& item : items) {
    if (item.before() != Kind::kAbsent && item.before() != Kind::kDirectory) remove_from_copy(item);
  }
}

}  // namespace cordon::draft
