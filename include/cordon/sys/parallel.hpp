#pragma once

#include <cstddef>
#include <functional>

namespace cordon::sys {

/// Calls `work` with each number below `count`, on several threads if there are many. Rethrows the
/// first exception.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace cordon::sys
