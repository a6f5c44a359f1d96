#include "executable_format.hpp"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <memory>

#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::view {
namespace {

/// The kernel's own bounds.
constexpr unsigned kMaxSegments = 65536 / sizeof(Elf64_Phdr);
constexpr std::size_t kMaxFirstLine = 256;

template <typename Record>
Record read_record(const ReadAt& read, std::uint64_t offset) {
  Record record{};
  read(offset, sizeof record).copy(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

std::vector<std::string> loader_of(const ReadAt& read) {
  const auto header = read_record<Elf64_Ehdr>(read, 0);
  for (unsigned i = 0; i < std::min<unsigned>(header.e_phnum, kMaxSegments); ++i) {
    const auto segment = read_record<Elf64_Phdr>(read, header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_type != PT_INTERP) continue;
    std::string path = read(segment.p_offset, PATH_MAX);
    path.resize(std::min(path.find('\0'), path.size()));
    if (!path.empty()) return {path};
  }
  return {};
}

std::vector<std::string> script_interpreters(std::string line) {
  if (!line.starts_with("#!")) return {};
  line.resize(std::min(line.find_first_of(std::string_view("\r\n\0", 3)), line.size()));
  std::ranges::replace(line, '\t', ' ');
  const auto words = sys::split(std::string_view(line).substr(2), ' ');
  if (words.empty()) return {};
  std::vector<std::string> interpreters = {std::string(words.front())};
  if (words.front().ends_with("/env")) {
    const auto name = std::find_if(words.begin() + 1, words.end(), [](std::string_view word) {
      return !word.starts_with('-') && word.find('=') == std::string_view::npos;
    });
    if (name != words.end()) interpreters.emplace_back(*name);
  }
  return interpreters;
}

}  // namespace

ReadAt reader_of(const std::string& path) {
  const auto file =
      std::make_shared<sys::Fd>(sys::open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  return [file](std::uint64_t offset, std::size_t size) {
    std::string bytes(size, '\0');
    const ssize_t count = ::pread(file->get(), bytes.data(), size, static_cast<off_t>(offset));
    bytes.resize(std::max<ssize_t>(count, 0));
    return bytes;
  };
}

std::vector<std::string> interpreters_of(const ReadAt& read) {
  const bool is_elf = read(0, SELFMAG) == ELFMAG;
  return is_elf ? loader_of(read) : script_interpreters(read(0, kMaxFirstLine));
}

}  // namespace cordon::view
