#pragma once

#include <string>
#include <string_view>

#include "cordon/config/layer.hpp"

// Everything here throws policy::Invalid, and never quotes a value: it may be a secret.
namespace cordon::config {

/// Passes the caller's variable `name`, or with a final * all that start so.
void pass_variable(Layer& layer, const std::string& name, const std::string& origin);

/// "NAME=VALUE" sets a variable and "NAME" passes the caller's. The later one wins.
void add_variable(Layer& layer, std::string_view entry, const std::string& origin,
                  const std::string& file = {});

/// Docker's format: an entry a line, with no quoting and no expansion.
Layer parse_env_file(std::string_view text, const std::string& file);

}  // namespace cordon::config
