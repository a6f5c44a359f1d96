#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace cordon::view {

/// Up to `size` bytes of a file, from `offset` on.
using ReadAt = std::function<std::string(std::uint64_t offset, std::size_t size)>;

/// Reads the file at `path`. If it can't be opened, it reads as empty.
ReadAt reader_of(const std::string& path);

/// The dynamic loader of an ELF program, or what the "#!" line of a script starts.
std::vector<std::string> interpreters_of(const ReadAt& read);

}  // namespace cordon::view
