#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cordon/draft/change.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::draft {

/// What the kernel changes whenever a file does. No program can choose `changed`.
struct Stamp {
  bool operator==(const Stamp&) const = default;

  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::uint64_t modified = 0;  ///< In nanoseconds, as is the next.
  std::uint64_t changed = 0;
};

struct Status {
  Status() = default;
  explicit Status(const struct stat& status);

  Kind kind = Kind::kAbsent;
  mode_t mode = 0;  ///< The nine permission bits.
  Stamp stamp;
  struct stat whole = {};
};

/// A name in an open directory.
struct Place {
  int fd() const { return directory.get(); }

  sys::Fd directory;  ///< Empty, with errno set, if it can't be reached.
  std::string name;
};

/// A directory whose content is hostile. Paths are relative to it, and none passes through a link.
class Tree {
 public:
  /// Throws SetupError.
  explicit Tree(std::string path);
  Tree(sys::Fd top, std::string path) : top_(std::move(top)), path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::string path_of(std::string_view relative) const;

  /// On failure: empty, with errno set.
  sys::Fd open(const std::string& path, int flags) const;
  /// The same, for reading a regular file and nothing else.
  sys::Fd open_file(const std::string& path) const;
  Place place(const std::string& path) const;
  /// Throws SetupError.
  Status status(const std::string& path) const;
  /// The same, at a moment after which any change is sure to show in the stamp.
  Status settled_status(const std::string& path) const;
  /// A file's bytes or a link's target. On failure: nothing, with errno set.
  std::optional<std::string> content(const std::string& path, Kind kind, std::size_t limit) const;

  /// These return false on failure, with errno set.
  bool make_directory(const std::string& path, const Status& like) const;
  bool set_directory_mode(const std::string& path, mode_t mode) const;
  bool remove(const std::string& path, Kind kind) const;

 private:
  sys::Fd top_;
  std::string path_;
};

/// The names in a directory that is open for reading, sorted. Throws SetupError.
std::vector<std::string> names_in(int directory, const std::string& shown);

/// Whether `path` has the same kind, mode and content in both trees.
bool is_same(const Tree& one, const Status& in_one, const Tree& other, const Status& in_other,
             const std::string& path);

/// Whether errno says that a path leads nowhere without links.
inline bool is_missing() { return errno == ENOENT || errno == ENOTDIR || errno == ELOOP; }

/// Waits until the clock that stamps files has passed `changed`.
void wait_past(std::uint64_t changed);
std::uint64_t time_now();

/// A command may close its own files, as with chmod 0. In a user namespace of its own, a process
/// may pass the modes of the user's files, and nobody else's. Returns whether that is new.
bool override_own_modes();

/// Makes a system call, and again if the modes of the user's own files were in the way.
template <typename Call>
int despite_modes(Call call) {
  const int result = call();
  return result < 0 && errno == EACCES && override_own_modes() ? call() : result;
}

/// Of a relative path: "" at the top.
inline std::string directory_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return std::string(path.substr(0, slash == std::string_view::npos ? 0 : slash));
}

inline std::string beneath(const std::string& directory, std::string_view name) {
  return directory.empty() ? std::string(name) : (directory + '/').append(name);
}

}  // namespace cordon::draft
