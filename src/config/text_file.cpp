#include "cordon/config/text_file.hpp"

#include <fcntl.h>

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <memory>
#include <system_error>

#include "cordon/policy/invalid.hpp"

namespace cordon::config {
namespace {

/// /dev/fd/N can't be opened where N is a socket, as the pipes of Node's children are.
std::FILE* open_stream(const std::string& path) {
  constexpr std::string_view kDescriptors = "/dev/fd/";
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (file != nullptr || errno != ENXIO || !path.starts_with(kDescriptors)) return file;
  int fd = -1;
  std::from_chars(path.data() + kDescriptors.size(), path.data() + path.size(), fd);
  return ::fdopen(::fcntl(fd, F_DUPFD_CLOEXEC, 0), "r");
}

}  // namespace

std::string read_text(const std::string& path, std::string_view what) {
  const auto failure = [&](const std::string& cause) {
    return policy::Invalid("cannot read the " + std::string(what) + " " + path + ": " + cause);
  };
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(open_stream(path), close);
  if (!file) throw failure(std::generic_category().message(errno));

  std::string text;
  char buffer[4096];
  while (std::feof(file.get()) == 0) {
    text.append(buffer, std::fread(buffer, 1, sizeof buffer, file.get()));
    if (std::ferror(file.get()) != 0) throw failure(std::generic_category().message(errno));
    if (text.size() > kMaxFileBytes) {
      throw failure("it is larger than " + std::to_string(kMaxFileBytes >> 20) + " MiB");
    }
  }
  if (text.find('\0') != std::string::npos) {
    throw failure("it holds NUL bytes, as UTF-16 does; save it as UTF-8");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

}  // namespace cordon::config
