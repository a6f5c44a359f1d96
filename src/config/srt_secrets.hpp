#pragma once

#include <string>

#include "cordon/config/json_value.hpp"
#include "cordon/config/layer.hpp"

namespace cordon::config {

/// Turns the credentials in mode "mask" into secrets of `layer`, which holds the file's rules
/// already. Returns where cordon is stricter than srt, each after "; ". Throws policy::Invalid.
std::string read_srt_secrets(const JsonValue& settings, const std::string& workspace,
                             const std::string& home, Layer& layer);

}  // namespace cordon::config
