#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "cordon/policy/rule.hpp"

// What was done to a sandbox's network while it ran. Times count from its start.
namespace cordon::supervisor {

struct RuleChange {
  policy::Rule rule;
  std::chrono::milliseconds time{};
  std::size_t ended = 0;  ///< The connections that a deny has reset.
};

enum class Answer {
  kAllowed,
  kDenied,   ///< By a new deny rule.
  kRefused,  ///< This once.
  kTimedOut,
  kEnded,  ///< The run ended first.
};

/// One destination that waited under --ask.
struct Question {
  std::uint64_t id = 0;
  policy::Destination destination;
  std::chrono::milliseconds time{};
  std::chrono::milliseconds timeout{};
  std::uint64_t count = 1;  ///< The connections that joined it.
  std::optional<Answer> answer;
};

}  // namespace cordon::supervisor
