#include "drafts.hpp"

#include <algorithm>

#include "cordon/policy/path.hpp"

namespace cordon::view {
namespace {

using policy::is_within;
using Want = Survey::Want;

/// The index records each file's inode and time of change, which a copy can't keep, so git would
/// read every file again. A gc must end with the run, and spare the worktrees that are out of view.
constexpr std::string_view kGitInCopy =
    "[core]\n\tcheckstat = minimal\n\ttrustctime = false\n"
    "[gc]\n\tautodetach = false\n\tworktreepruneexpire = never\n"
    "[maintenance]\n\tautodetach = false\n";

}  // namespace

void support_drafts(const ViewRequest& request, Survey& survey, View& view) {
  if (request.drafts.empty()) return;
  view.git.user_config += kGitInCopy;
  for (const policy::PathGrant& hidden : request.policy.files.hidden) {
    const sys::Trace on_host = survey.trace(hidden.path);
    if (on_host.error == 0) continue;
    const std::string path = policy::join(on_host.path, on_host.rest);
    for (const auto& [tree, copy] : request.drafts) {
      if (!is_within(path, tree)) continue;
      const sys::Trace found = survey.trace(copy + path.substr(tree.size()));
      if (found.error == 0 && is_within(found.path, copy))
        survey.add({Want::kHide, tree + found.path.substr(copy.size()), found.is_directory()});
    }
  }
}

std::vector<policy::PathWish> wishes_with_drafts(const ViewRequest& request, const Survey& survey,
                                                 const View& view) {
  std::vector<policy::PathWish> wishes = survey.wishes();
  for (const auto& [tree, copy] : request.drafts) {
    for (policy::PathWish& wish : wishes) {
      if (!is_within(wish.path, tree)) continue;
      const auto shares_it = [&, &top = tree](const std::string& named) {
        return is_within(named, top) && is_within(wish.path, named);
      };
      const bool is_top = wish.path == tree;
      if ((wish.want == Want::kWrite && is_top) ||
          (wish.want == Want::kRemap && std::ranges::none_of(view.scope.named_by_rw, shares_it))) {
        wish.source = copy + wish.path.substr(tree.size());
      } else if (!is_top && wish.source.empty() &&
                 (wish.want == Want::kWrite ||
                  (wish.want == Want::kRead && std::ranges::count(view.sockets, wish.path) > 0))) {
        // The more specific grant wins, and means the host's own.
        wish.source = wish.path;
      }
    }
  }
  return wishes;
}

}  // namespace cordon::view
