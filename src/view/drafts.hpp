#pragma once

#include <vector>

#include "cordon/view/view.hpp"
#include "survey.hpp"

// Under --workspace review the survey sees a writable workspace of the host's. These put the
// draft's copy in its place.
namespace cordon::view {

/// Hides what only the draft has, and adds git's settings for working in a copy.
void support_drafts(const ViewRequest& request, Survey& survey, View& view);

/// The survey's wishes, each with the source that it means.
std::vector<policy::PathWish> wishes_with_drafts(const ViewRequest& request, const Survey& survey,
                                                 const View& view);

}  // namespace cordon::view
