#pragma once

#include <string>
#include <string_view>

namespace cordon::inspector {

/// With padding.
std::string to_base64(std::string_view bytes);
/// As leniently as any server: either alphabet, and every other character is skipped.
std::string from_base64(std::string_view text);

}  // namespace cordon::inspector
