#pragma once

#include <optional>
#include <string>

namespace cordon::watch {

/// `cordon watch`, of one sandbox or of all: a screen on a terminal, and lines or JSON otherwise.
/// Throws SetupError.
void watch(const std::optional<std::string>& name, bool as_json);

}  // namespace cordon::watch
