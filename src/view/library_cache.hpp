#pragma once

#include "library_search.hpp"

namespace cordon::view {

/// Gives what search_libraries() would. A large tree's answer is kept where no sandbox can reach
/// it, and serves until the kernel's change time of anything that was examined moves.
LibraryTree libraries_in(int top);

}  // namespace cordon::view
