#include <cstddef>

#include "cordon/git/index.hpp"

namespace cordon::git {
namespace {

constexpr std::size_t kHeader = 12;
constexpr std::size_t kModeAt = 24;
constexpr std::size_t kHashAt = 40;
constexpr std::size_t kExtensionHeader = 8;
constexpr std::size_t kExtendedFlag = 0x4000;

std::size_t number(std::string_view big_endian) {
  std::size_t value = 0;
  for (const char byte : big_endian) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

/// Moves the entry that starts `rest` to `staged`, without its times, inode, owner and size.
bool take_entry(std::string_view& rest, std::size_t version, std::size_t hash,
                std::string& staged) {
  std::size_t name = kHashAt + hash + 2;
  if (rest.size() < name) return false;
  if ((number(rest.substr(name - 2, 2)) & kExtendedFlag) != 0) name += 2;
  // Version 4 starts a name with how much of the one before to drop, in seven bits a byte.
  while (version == 4 && name < rest.size() && (rest[name++] & 0x80) != 0) {
  }
  const std::size_t end = rest.find('\0', name);
  if (end == std::string_view::npos) return false;
  const std::size_t size = version == 4 ? end + 1 : (end + 8) / 8 * 8;
  if (size > rest.size()) return false;
  staged.append(rest.substr(kModeAt, 4)).append(rest.substr(kHashAt, end + 1 - kHashAt));
  rest.remove_prefix(size);
  return true;
}

std::optional<std::string> staged_with(std::string_view index, std::size_t hash) {
  if (index.size() < kHeader + hash || !index.starts_with("DIRC")) return std::nullopt;
  const std::size_t version = number(index.substr(4, 4));
  if (version < 2 || version > 4) return std::nullopt;
  std::string staged;
  std::string_view rest = index.substr(kHeader, index.size() - kHeader - hash);
  for (std::size_t count = number(index.substr(8, 4)); count > 0; --count) {
    if (!take_entry(rest, version, hash, staged)) return std::nullopt;
  }
  while (rest.size() >= kExtensionHeader) {
    const std::size_t size = kExtensionHeader + number(rest.substr(4, 4));
    if (size > rest.size()) return std::nullopt;
    const bool is_optional = rest[0] >= 'A' && rest[0] <= 'Z';
    if (!is_optional) staged.append(rest.substr(0, size));
    rest.remove_prefix(size);
  }
  return rest.empty() ? std::optional(staged) : std::nullopt;
}

}  // namespace

// The file doesn't say whether its hashes are SHA-1 or SHA-256, but only one of them fits.
std::optional<std::string> staged_content(std::string_view index) {
  std::optional<std::string> staged = staged_with(index, 20);
  return staged ? staged : staged_with(index, 32);
}

}  // namespace cordon::git
