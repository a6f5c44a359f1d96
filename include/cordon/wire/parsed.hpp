#pragma once

#include <cstddef>

namespace cordon::wire {

enum class Progress { kIncomplete, kDone, kInvalid };

/// What a parser makes of the bytes so far. While it is incomplete, call again with all of them and
/// more. Every parser has a size past which the input is invalid.
template <typename Value>
struct Parsed {
  bool done() const { return progress == Progress::kDone; }

  Progress progress = Progress::kIncomplete;
  Value value{};
  std::size_t size = 0;  ///< How many bytes the value took.
};

}  // namespace cordon::wire
