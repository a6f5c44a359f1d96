#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "cordon/sys/file.hpp"

namespace cordon::sys {

/// Where a path leads, and what it passes on the way.
struct Trace {
  struct Link {
    std::string path;  ///< Its own place, with the links before it resolved.
    std::string target;
  };

  bool is_directory() const { return S_ISDIR(status.st_mode); }
  /// Whether `path` is a directory of the caller's that the caller can't list or enter, until
  /// chmod.
  bool is_closed_by_owner() const;

  int error = 0;     ///< Why the walk stopped early, or 0.
  std::string path;  ///< Without links. After an error, the last place that was reached.
  std::string rest;  ///< After an error, what was left to walk from there.
  struct stat status = {};
  std::vector<Link> links;
};

/// Resolves absolute paths as realpath(3) does, remembering what it has seen.
class Tracer {
 public:
  Trace trace(std::string_view path);
  /// As read_file(), but fails with EREMOTE where a walk would.
  std::optional<std::string> read(std::string_view path, std::size_t limit = kMaxReadSize);
  /// Makes a walk that comes to `path` end before it, with EREMOTE.
  void stop_at(const std::string& path) { seen_[path].error = EREMOTE; }

 private:
  struct Entry {
    int error = 0;
    struct stat status = {};
  };

  const Entry& look_at(const std::string& path);

  std::unordered_map<std::string, Entry> seen_;
};

}  // namespace cordon::sys
