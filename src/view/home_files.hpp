#pragma once

#include <sys/stat.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cordon/state/home.hpp"

namespace cordon::view {

/// Changes the files of a kept home from outside. A command wrote them, and another may be writing
/// now, so every step goes by descriptor and follows no link. What stands in the way is renamed,
/// and a line in `notes` says so. Paths are relative to the home. Failures throw SetupError.
class HomeFiles {
 public:
  /// A home that has no files yet is given to `owner`, if there is one.
  HomeFiles(const state::Home& home, const std::optional<policy::UserIds>& owner,
            std::vector<std::string>& notes);

  uid_t owner() const { return top_status_.st_uid; }
  /// What these calls have made.
  const std::set<std::string>& made() const { return made_; }

  /// Opens it with O_PATH, and makes what is missing.
  sys::Fd make_directory(const std::string& path);
  /// Makes sure that a file can be mounted there.
  void make_file(const std::string& path);
  /// Nothing unless it is a plain file of a reasonable size.
  std::optional<std::string> read(const std::string& path) const;
  /// In one step. With `keep_old`, whatever is there counts as being in the way.
  void write(const std::string& path, const std::string& text, bool keep_old);
  /// Removes a file or directory. With `only_if_empty`, not one that holds anything.
  void remove(const std::string& path, bool only_if_empty);

 private:
  void make_way(int parent, const std::string& path);
  void adopt(int parent, const std::string& name, mode_t mode, const std::string& path) const;
  [[noreturn]] void fail(const std::string& path) const;

  std::string home_name_;
  std::vector<std::string>& notes_;
  sys::Fd top_;
  struct stat top_status_ = {};
  std::set<std::string> made_;
};

}  // namespace cordon::view
