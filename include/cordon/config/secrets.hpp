#pragma once

#include <string>
#include <string_view>

#include "cordon/config/json_value.hpp"
#include "cordon/config/layer.hpp"

// Secrets as users write them. Everything here throws policy::Invalid, and never quotes what stands
// in a name's place: that may be the value itself.
namespace cordon::config {

/// "NAME@RULE[,RULE]". Returns the name.
std::string add_secret(Layer& layer, std::string_view text, const std::string& origin);

/// An item of a profile's `secrets`: such a string, or an object. Returns the name.
std::string add_secret(Layer& layer, const JsonValue& item, const std::string& origin);

/// "NAME=PATH".
void add_secret_file(Layer& layer, std::string_view text, const std::string& origin);

/// "NAME=FIELD[,FIELD]".
void add_secret_header(Layer& layer, std::string_view text, const std::string& origin);

/// Whether a secret may have this name.
bool is_secret_name(std::string_view name);

}  // namespace cordon::config
