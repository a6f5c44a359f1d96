#include "cordon/sys/directory.hpp"

#include <sys/stat.h>

#include <cerrno>

#include "cordon/sys/fd.hpp"

namespace cordon::sys {

std::optional<std::vector<DirectoryEntry>> list_directory(const std::string& path,
                                                          std::size_t limit, int base) {
  const Fd directory(::openat(base, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return std::nullopt;
  std::vector<DirectoryEntry> entries;
  // opendir(3) would add three system calls and a large allocation to each directory.
  alignas(dirent64) char records[8192];
  while (entries.size() < limit) {
    const long size = ::getdents64(directory.get(), records, sizeof records);
    // ENOENT: the directory has been removed meanwhile.
    if (size == 0 || (size < 0 && errno == ENOENT)) break;
    if (size < 0) return std::nullopt;
    for (long offset = 0; offset < size && entries.size() < limit;) {
      const auto* entry = reinterpret_cast<const dirent64*>(records + offset);
      offset += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      unsigned char type = entry->d_type;
      if (struct stat status; type == DT_UNKNOWN && ::fstatat(directory.get(), entry->d_name,
                                                              &status, AT_SYMLINK_NOFOLLOW) == 0) {
        type = IFTODT(status.st_mode);
      }
      entries.push_back({std::string(name), type});
    }
  }
  return entries;
}

}  // namespace cordon::sys
