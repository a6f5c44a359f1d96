// The files that the survey of a workspace reads, any of which a sandbox may have written.

#include <climits>

#include "cordon/git/repository.hpp"
#include "targets.hpp"
#include "view/executable_format.hpp"
#include "view/java_store.hpp"
#include "view/mount_table.hpp"

namespace cordon::fuzz {

void program(std::string_view input) {
  std::size_t bytes_read = 0;
  const view::ReadAt read = [&](std::uint64_t offset, std::size_t size) {
    bytes_read += size;
    return std::string(offset < input.size() ? input.substr(offset, size) : "");
  };
  const std::vector<std::string> interpreters = view::interpreters_of(read);
  require(interpreters.size() <= 2, "a program names a loader, or an interpreter and env's");
  for (const std::string& name : interpreters) {
    require(!name.empty() && name.size() <= PATH_MAX && name.find('\0') == std::string::npos,
            "an interpreter's name is a path");
    require(input.find(name) != std::string_view::npos, "it stands in the file");
  }
  require(bytes_read < std::size_t{8} << 20, "no header makes cordon read much");
}

void java_store(std::string_view input) {
  const std::optional<std::string> entries = view::java_store_entries(input);
  if (!entries) return;
  const auto again = view::java_store_entries(view::java_store_with(*entries, "certificate"));
  require(again && again->starts_with(*entries) && again->size() > entries->size(),
          "a store that is written reads back with its old entries, and one more");
}

void pointer(std::string_view input) {
  for (const std::string_view prefix : {git::kPointerPrefix, std::string_view()}) {
    const auto path = git::parse_pointer(input, prefix, "/base");
    if (!path) continue;
    require(path->starts_with('/') && path->find('\0') == std::string::npos,
            "a pointer leads to an absolute path, which the kernel reads whole");
    require(git::parse_pointer(std::string(prefix) + *path + "\r\n", prefix, "/other") == path,
            "written out, it leads to the same");
  }
  for (const view::HostMount& mount : view::parse_mounts(input)) {
    require(mount.path.starts_with('/') && !mount.type.empty(), "a mount has a place and a type");
  }
}

}  // namespace cordon::fuzz
