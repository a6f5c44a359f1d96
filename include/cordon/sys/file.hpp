#pragma once

#include <fcntl.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "cordon/sys/fd.hpp"

namespace cordon::sys {

/// openat2(2), close-on-exec. `resolve` holds RESOLVE_* flags. On failure: empty, with errno set.
Fd open_at(int directory, const std::string& path, int flags, unsigned resolve = 0,
           mode_t mode = 0);

inline constexpr std::size_t kMaxReadSize = std::size_t{1} << 20;

/// Reads to the end. On failure: nothing, with errno set (EFBIG past `limit` bytes).
std::optional<std::string> read_all(int fd, std::size_t limit = kMaxReadSize);

/// Reads a whole file, failing as read_all does. A FIFO planted in its place doesn't block.
std::optional<std::string> read_file(const std::string& path, int directory = AT_FDCWD,
                                     std::size_t limit = kMaxReadSize);

/// Writes everything, waiting even where `fd` is non-blocking. On failure: false, with errno set.
bool write_all(int fd, std::string_view bytes);

/// Writes to a file that exists, as procfs and cgroupfs expect. Throws SetupError.
void write_file(const std::string& path, std::string_view text, int directory = AT_FDCWD);

/// Whether two descriptors are open on one file.
bool same_file(int one, int other);

/// The path with every link resolved. On failure: nothing, with errno set.
std::optional<std::string> real_path(const std::string& path);

/// What a symbolic link holds. On failure: nothing, with errno set.
std::optional<std::string> read_link(const std::string& path, int directory = AT_FDCWD);

}  // namespace cordon::sys
