#pragma once

#include <string>
#include <string_view>

// Absolute paths without ".", ".." or a final slash, as text.
namespace cordon::policy {

/// Whether `path` is `directory` or lies beneath it.
inline bool is_within(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (path.size() == directory.size() || directory == "/" || path[directory.size()] == '/');
}

inline std::string parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

inline std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

inline std::string join(std::string_view directory, std::string_view name) {
  return std::string(directory == "/" ? "" : directory).append("/").append(name);
}

}  // namespace cordon::policy
