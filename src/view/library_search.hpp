#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon::view {

/// What a library directory holds. Each path is relative to it, and is "." or like "./a/b".
struct LibraryTree {
  bool has_library = false;
  std::vector<std::string> programs;
  std::vector<std::string> directories;  ///< Without a library, and best masked by one mount.
  std::vector<std::string> examined;     ///< All that the answer rests on. A directory ends in "/".
  bool is_repeatable = true;             ///< No passing error, such as EMFILE, had a part in it.
};

/// Library directories also hold helper programs, which the dynamic loader could start. Finds them
/// in the open directory `top`.
LibraryTree search_libraries(int top);

bool is_library_name(std::string_view name);

}  // namespace cordon::view
