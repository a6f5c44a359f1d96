#pragma once

#include <string>
#include <vector>

#include "cordon/view/view.hpp"
#include "survey.hpp"

namespace cordon::view {

/// Asks for what lasts in HOME: the home of --home, or a job's caches.
void add_lasting_home(const ViewRequest& request, Survey& survey, View& view);

/// Shows the caller's own home, as far as one of the `granted` paths reaches into it.
void show_callers_home(const ViewRequest& request, Survey& survey, View& view,
                       const std::vector<std::string>& granted);

/// With the final plan: adds the files of filesystem.homeFiles, in place of the caller's own.
void add_home_files(const ViewRequest& request, View& view);

/// Whether HOME is a kept home, so that no grant can put the caller's own in its place.
bool keeps_whole_home(const View& view);

}  // namespace cordon::view
