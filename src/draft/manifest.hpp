#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "cordon/state/directory.hpp"
#include "tree.hpp"

namespace cordon::draft {

/// A path as it was when the host's tree and the draft's copy last agreed on it.
struct Entry {
  Kind kind = Kind::kAbsent;
  mode_t mode = 0;
  /// On the host. Removing one name changes the stamp of the others.
  bool has_other_names = false;
  Stamp host;
  Stamp copy;
  std::uint64_t digest = 0;  ///< Of the content, or 0.
};

/// Entries by path. docs/drafts.md describes the file.
class Manifest {
 public:
  using Listing = std::map<std::string, Entry, std::less<>>;

  /// Nothing if there is no such file. Throws SetupError, as does save().
  static std::optional<Manifest> load(const state::Directory& directory, const std::string& name);
  void save(const state::Directory& directory, const std::string& name);

  /// An entry of Kind::kAbsent if there is none.
  Entry at(std::string_view path) const;
  bool contains(std::string_view path) const;
  const Listing& listing(std::string_view directory) const;
  void set(std::string_view path, const Entry& entry);
  void erase(std::string_view path);
  bool is_saved() const { return is_saved_; }

  /// Visits all that lies beneath `directory`.
  void for_each(const std::string& directory,
                const std::function<void(const std::string&, const Entry&)>& visit) const;

 private:
  std::map<std::string, Listing, std::less<>> directories_;
  Listing none_;
  bool is_saved_ = false;
};

/// Replaces a file of cordon's own in one step that outlasts a crash. Throws SetupError.
void replace_file(const state::Directory& directory, const std::string& name,
                  std::string_view bytes);

}  // namespace cordon::draft
