#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cordon/view/view.hpp"
#include "survey.hpp"

namespace cordon::view {

/// For --exec: asks that `programs`, the interpreters that they name and the shared libraries be
/// the only executable files. Puts the real paths of the first two in `view`. Throws SetupError.
void allow_programs(Survey& survey, std::span<const std::string> programs,
                    std::string_view search_path, View& view);

}  // namespace cordon::view
