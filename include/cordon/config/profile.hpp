#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cordon/config/json_value.hpp"
#include "cordon/config/layer.hpp"
#include "cordon/config/surroundings.hpp"

// Everything here throws policy::Invalid.
namespace cordon::config {

/// Whether `reference` is a FILE rather than a NAME: it has a slash, or ends in ".json".
bool names_a_file(std::string_view reference);

/// The profile NAME or FILE: what it extends, then itself.
Layers load_profile(const std::string& reference, const Surroundings& surroundings);

/// The same for a profile that is already parsed, or is part of another document. The files that it
/// names are relative to the directory of profile.file().
Layers read_profile(const JsonValue& profile, const Surroundings& surroundings);

struct ProfileSource {
  std::string name;
  std::string path;  ///< Empty for a shipped profile.
  std::string text;
};

ProfileSource find_profile(const std::string& reference, const Surroundings& surroundings);

/// Every name that find_profile knows, sorted.
std::vector<std::string> profile_names(const Surroundings& surroundings);

}  // namespace cordon::config
