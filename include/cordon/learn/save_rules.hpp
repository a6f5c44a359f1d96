#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>

#include "cordon/config/surroundings.hpp"

namespace cordon::learn {

/// Adds to the profile at `path` the rules that it lacks, and creates it if need be. They are
/// listed by their key, such as "allow". Returns how many it added. Throws policy::Invalid or
/// SetupError, and has then changed nothing.
std::size_t save_rules(const std::string& path, std::map<std::string, std::set<std::string>> rules,
                       const config::Surroundings& here);

}  // namespace cordon::learn
