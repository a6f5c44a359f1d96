#pragma once

#include "cordon/sys/fd.hpp"

namespace cordon::supervisor {

/// Copies from `from` to `to` on a thread of its own until either ends, and then closes all three.
/// Blocking calls leave the flags of the caller's descriptors as they are. `done` may be empty.
/// With `half_close`, the socket `to` is shut down for writing at the end.
void start_pump(sys::Fd from, sys::Fd to, sys::Fd done = {}, bool half_close = false);

}  // namespace cordon::supervisor
