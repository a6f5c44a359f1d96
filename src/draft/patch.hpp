#pragma once

#include <optional>
#include <string>

#include "differ.hpp"
#include "review.hpp"

namespace cordon::draft {

/// One change in the format of `git diff`, against what the host has now.
struct Patch {
  std::string text;  ///< Empty for what the format can't say, such as an empty directory.
  std::size_t added_lines = 0;
  std::size_t removed_lines = 0;
  bool is_binary = false;
  /// Why `text` only names the file, if it does.
  std::string omission;
};

class PatchWriter {
 public:
  /// Without `with_binary`, a binary file is only named.
  explicit PatchWriter(bool with_binary) : with_binary_(with_binary) {}

  /// Throws SetupError.
  Patch write(const Item& item);

 private:
  struct Side;

  void add(const std::string& path, const Side& before, const Side& after, Patch& patch);

  bool with_binary_;
  std::optional<Differ> differ_;
};

/// A patch as a terminal may get it: with control characters spelt out, and perhaps in colour.
std::string for_terminal(std::string_view patch, bool in_colour);

}  // namespace cordon::draft
