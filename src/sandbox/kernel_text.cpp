#include "cordon/sandbox/kernel_text.hpp"

#include <dirent.h>

#include <algorithm>
#include <charconv>

#include "cordon/sys/file.hpp"

namespace cordon::sandbox {

std::optional<std::uint64_t> number_after(std::string_view text, std::string_view key) {
  std::size_t at = text.find(key);
  while (at != std::string_view::npos && at > 0 && text[at - 1] != '\n')
    at = text.find(key, at + 1);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(std::min(text.find_first_not_of(" \t", at + key.size()), text.size()));
  std::uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) {
    return std::nullopt;
  }
  return number;
}

std::vector<std::string> names_in(int directory, const std::string& path) {
  std::vector<std::string> names;
  dirent** entries = nullptr;
  const int count = ::scandirat(directory, path.c_str(), &entries, nullptr, nullptr);
  for (int i = 0; i < count; ++i) {
    const std::string_view name = entries[i]->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
    std::free(entries[i]);
  }
  std::free(static_cast<void*>(entries));
  return names;
}

}  // namespace cordon::sandbox
