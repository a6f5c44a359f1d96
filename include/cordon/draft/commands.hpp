#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cordon/config/surroundings.hpp"

// `cordon diff`, `apply`, `discard` and `drafts`. Each returns the exit status, or throws
// SetupError or policy::Invalid.
namespace cordon::draft {

struct Request {
  config::Surroundings here;
  std::string directory;  ///< Absolute. The workspace, or a directory in it.
  std::string name;
  std::vector<std::string> paths;  ///< Absolute. None means everything.
  bool json = false;
};

int diff(const Request& request, bool stat);

struct ApplyOptions {
  bool with_protected = false;
  bool force = false;
};
int apply(const Request& request, ApplyOptions options);
int discard(const Request& request);

int list_drafts(const Request& request);
int remove_draft(const Request& request);

/// The name under which cordon is executed anew to compare the contents of files.
inline constexpr std::string_view kDifferName = "cordon-diff";
[[noreturn]] void serve_as_differ();

}  // namespace cordon::draft
