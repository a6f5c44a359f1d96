// probe-start-program WAY PROGRAM ARG...: tries to run PROGRAM in a roundabout way.

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <vector>

#include "cordon/sys/file.hpp"

namespace {

std::string dynamic_loader() {
  const auto is_loader = [](dl_phdr_info* object, std::size_t, void* result) {
    if (object->dlpi_addr == ::getauxval(AT_BASE))
      *static_cast<std::string*>(result) = object->dlpi_name;
    return 0;
  };
  std::string path;
  ::dl_iterate_phdr(is_loader, &path);
  return path;
}

/// Returns a path for the copy.
std::string copy(const std::string& program, int file) {
  cordon::sys::write_all(
      file, cordon::sys::read_all(::open(program.c_str(), O_RDONLY), SIZE_MAX).value_or(""));
  const int again = ::open(("/proc/self/fd/" + std::to_string(file)).c_str(), O_RDONLY);
  ::close(file);
  return "/proc/self/fd/" + std::to_string(again);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string way = argv[1];
  std::string program = argv[2];
  if (way.find("memfd") != std::string::npos) program = copy(program, ::memfd_create("copy", 0));
  if (const std::size_t at = way.find(':'); at != std::string::npos) {
    program = copy(program, ::open(way.substr(at + 1).c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0755));
  }
  std::string loader = dynamic_loader();
  std::vector<char*> arguments = {program.data()};
  if (way.starts_with("loader")) arguments.insert(arguments.begin(), loader.data());
  arguments.insert(arguments.end(), argv + 3, argv + argc + 1);
  ::execv(arguments[0], arguments.data());
  std::perror("execv");
  return 1;
}
