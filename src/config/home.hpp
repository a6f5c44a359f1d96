#pragma once

#include <string>

#include "ceiling_rules.hpp"

namespace cordon::config {

/// A name, "none", or for a ceiling the start of a name and a *. Throws policy::Invalid.
policy::HomeName parse_home(const std::string& text);

/// Settles what the merged layers say, before any ceiling. Throws policy::Invalid.
void choose_home(Layer& request);

CeilingRule bound_home;

/// The parts of the Field of filesystem.homeFiles. A value is written "PATH=TEXT".
void read_home_file(Layer& layer, const Written& written);
void store_home_files(Layer& layer, policy::Policy& policy);
nlohmann::ordered_json print_home_files(const policy::Policy& policy);

}  // namespace cordon::config
