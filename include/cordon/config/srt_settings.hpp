#pragma once

#include "cordon/config/json_value.hpp"
#include "cordon/config/layer.hpp"
#include "cordon/config/surroundings.hpp"

namespace cordon::config {

/// The settings file of Anthropic's sandbox-runtime. A key that protects is honoured or refused,
/// and where cordon stays stricter the layer has a note. Globs are expanded now, relative paths
/// from `workspace`. Throws policy::Invalid.
Layer read_srt_settings(const JsonValue& settings, const std::string& workspace,
                        const Surroundings& surroundings);

}  // namespace cordon::config
