#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/wire/parsed.hpp"

/// The pkt-lines that open a git-receive-pack request, as gitprotocol-pack(5) gives them.
namespace cordon::inspector::git {

inline constexpr std::size_t kMaxCommands = std::size_t{1} << 20;

struct Update {
  std::string ref;
  bool deletes = false;
};

struct Push {
  std::vector<Update> updates;  ///< None in the probe that git sends before a large push.
  bool reports = false;         ///< The client reads a status for each ref.
  bool sideband = false;
  /// Options can have a forge merge into another branch.
  bool has_options = false;
};

/// Up to the first flush. A signed push is invalid here, since its refs are inside a certificate.
wire::Parsed<Push> parse_push(std::string_view bytes);

/// The body of a response that rejects each ref for the reason at its index.
std::string rejection(const Push& push, const std::vector<std::string>& reasons);

/// Whether no reader of this LFS batch request could take it for an upload.
bool is_lfs_download(std::string_view json);

}  // namespace cordon::inspector::git
