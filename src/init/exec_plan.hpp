#pragma once

#include <optional>

#include "command.hpp"
#include "cordon/init/exec.hpp"

namespace cordon::init {

/// A packed ExecPlan, mapped into memory.
struct MappedPlan {
  ExecSettings settings;
  const char* directory;
  Program program;
  std::span<char> mapping;
};

/// Doesn't allocate. On failure: nothing, with errno set.
std::optional<MappedPlan> map_plan(int file);

}  // namespace cordon::init
