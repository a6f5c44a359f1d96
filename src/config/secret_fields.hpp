#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cordon/config/keys.hpp"

// The columns that the row of secrets has in the table of keys.cpp.
namespace cordon::config {

void read_secret(Layer& layer, const Written& written);
nlohmann::ordered_json print_secrets(const policy::Policy& policy);

}  // namespace cordon::config
