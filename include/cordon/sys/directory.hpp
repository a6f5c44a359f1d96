#pragma once

#include <dirent.h>
#include <fcntl.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cordon::sys {

struct DirectoryEntry {
  std::string name;
  unsigned char type = 0;  ///< DT_DIR, DT_SOCK and so on.
};

/// At most `limit` entries, without "." and "..". On failure: nothing, with errno set.
std::optional<std::vector<DirectoryEntry>> list_directory(const std::string& path,
                                                          std::size_t limit = SIZE_MAX,
                                                          int base = AT_FDCWD);

}  // namespace cordon::sys
