#pragma once

#include <string>
#include <string_view>

// From the two contents of a file to what `git apply` takes. No I/O.
namespace cordon::draft {

inline bool is_binary(std::string_view content) {
  return content.find('\0') != std::string_view::npos;
}

/// The hunks of a unified diff, with three lines of context.
std::string text_hunks(std::string_view before, std::string_view after);
/// git's encoding of a change to a binary file, in both directions.
std::string binary_hunks(std::string_view before, std::string_view after);
/// The name that git gives this content, in hexadecimal.
std::string blob_name(std::string_view content);

}  // namespace cordon::draft
