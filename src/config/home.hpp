#pragma once

#include <string>

#include "ceiling_rules.hpp"

namespace cordon::config {

/// A name, "none", or for a ceiling the start of a name and a *. Throws policy::Invalid.
policy::HomeName parse_home(const std::string& text);

/// Settles what the merged layers say, before any ceiling. Throws policy::Invalid.
void choose_home(Layer& request);

CeilingRule bound_home;

}  // namespace cordon::config
