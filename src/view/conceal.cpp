#include "conceal.hpp"

#include <unistd.h>

#include <algorithm>

#include "cordon/policy/path.hpp"
#include "cordon/state/directory.hpp"
#include "cordon/sys/error.hpp"
#include "inside.hpp"

namespace cordon::view {
namespace {

using policy::is_within;
using Want = Survey::Want;

}  // namespace

Concealment::Concealment(const ViewRequest& request, Survey& survey)
    : survey_(survey), maps_ids_(!request.policy.user) {
  const std::string& workspace = request.policy.files.directory;
  for (std::string& named : state::private_directories(request.caller)) {
    const sys::Trace found = survey.trace(named);
    const std::string real = lexical_path(found.path, found.rest);
    request.files.withhold(real);
    const std::string top = workspace.substr(0, workspace.find('/', real.size() + 1));
    bool is_stored = false;
    for (const char* part : {"homes", "drafts"}) {
      request.files.distrust(policy::join(real, part));
      is_stored = is_stored || top == policy::join(real, part);
    }
    // The GitLab driver keeps its builds and caches beside those.
    if (top != real && is_within(top, real) && !is_stored) runners_directory_ = top;
    places_.push_back({std::move(named), real});
  }
}

bool Concealment::covers(const std::string& path) const {
  return std::ranges::any_of(places_, [&](const Place& it) { return is_within(path, it.real); }) &&
         (runners_directory_.empty() || !is_within(path, runners_directory_));
}

std::vector<policy::PathWish> Concealment::filter(std::vector<policy::PathWish> wishes) const {
  std::erase_if(wishes, [&](const policy::PathWish& wish) {
    return wish.want != Want::kHide && covers(wish.path);
  });
  return wishes;
}

void Concealment::make(const Place& place, const policy::MountPlan& plan) {
  const int error = state::make_directories(place.named) ? 0 : errno;
  survey_.look_again();
  if (error == 0) return;
  const sys::Trace found = survey_.trace(place.named);
  // Where the caller may not make it, no later run can, as long as the obstacle stays.
  if (error == ENOTDIR || (error == EACCES && found.status.st_uid == ::geteuid())) {
    if (holder_of(plan, found.path).writable) survey_.restrict(Want::kProtect, found.path);
  } else if (error != EROFS && error != EACCES && error != EPERM) {
    throw sys::SetupError("make " + place.named + ", to keep it out of the sandbox",
                          sys::error_text(error), "mend that, or share less", error);
  }
}

bool Concealment::hide(const policy::MountPlan& plan) {
  const std::size_t wishes_before = survey_.wishes().size();
  for (const Place& place : places_) {
    const bool shown = policy::shows_host(plan, place.real);
    if (const int error = survey_.trace(place.named).error;
        shown && (error == ENOENT || error == ENOTDIR)) {
      make(place, plan);
    }
    // A link on the way that the command replaced would lead later runs to a directory of its own.
    for (const sys::Trace::Link& link : survey_.trace(place.named).links) {
      const policy::Mount& holder = holder_of(plan, link.path);
      if (holder.kind == policy::Mount::Kind::kHost && holder.writable)
        survey_.add({Want::kProtect, link.path, false});
    }
    if (!shown) continue;
    // restrict() would take a private ~/.local of root's for closed, though it is id-mapped.
    if (const sys::Trace found = survey_.trace(place.named);
        found.error == 0 && maps_ids_ && holder_of(plan, found.path).owned) {
      survey_.add({Want::kHide, found.path, found.is_directory()});
    } else {
      survey_.restrict(Want::kHide, place.named);
    }
  }
  return survey_.wishes().size() > wishes_before;
}

}  // namespace cordon::view
