#include "library_search.hpp"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iterator>

#include "cordon/policy/path.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/parallel.hpp"

namespace cordon::view {
namespace {

/// A mount over the whole directory costs about as much as looking at this many files.
constexpr std::size_t kWorthAMount = 16;

bool is_data_name(std::string_view name) {
  constexpr std::string_view kEndings[] = {"py",    "pyc", "pyi", "js", "ts",   "json",
                                           "md",    "h",   "a",   "pm", "pl",   "pc",
                                           "cmake", "rb",  "rs",  "go", "html", "map"};
  const std::size_t dot = name.rfind('.');
  return dot != name.npos &&
         std::ranges::find(kEndings, name.substr(dot + 1)) != std::end(kEndings);
}

void absorb(LibraryTree& whole, LibraryTree part) {
  whole.has_library |= part.has_library;
  whole.is_repeatable &= part.is_repeatable;
  for (const auto list :
       {&LibraryTree::programs, &LibraryTree::directories, &LibraryTree::examined})
    std::ranges::move(part.*list, std::back_inserter(whole.*list));
}

/// The answer rests on the file alone, and not on its mount or the caller's groups, which could
/// change unnoticed. One that can't be read counts as a program.
void examine(int top, const std::string& path, LibraryTree& found) {
  found.examined.push_back(path);
  struct stat status = {};
  if (::fstatat(top, path.c_str(), &status, 0) == 0 && (status.st_mode & 0111) == 0) return;
  const sys::Fd file = sys::open_at(top, path, O_RDONLY | O_NONBLOCK);
  char start[SELFMAG] = {};
  if (::read(file.get(), start, SELFMAG) < 0 || std::string_view(start, SELFMAG) == ELFMAG)
    found.programs.push_back(path);
}

LibraryTree search(int top, const std::string& directory) {
  LibraryTree found{.examined = {directory + '/'}};
  const auto entries = sys::list_directory(directory, SIZE_MAX, top);
  if (!entries) {
    found.is_repeatable = errno == EACCES;
    found.directories = {directory};
    return found;
  }
  std::vector<std::string> beneath;
  std::vector<std::string> files;
  for (const auto& [name, type] : *entries) {
    if (type == DT_DIR) {
      beneath.push_back(policy::join(directory, name));
    } else if (type == DT_REG && is_library_name(name)) {
      found.has_library = true;
    } else if (type == DT_REG && !is_data_name(name)) {
      files.push_back(policy::join(directory, name));
    }
  }
  std::vector<LibraryTree> parts(beneath.size());
  const auto descend = [&](std::size_t i) { parts[i] = search(top, beneath[i]); };
  if (directory == ".") {
    sys::in_parallel(parts.size(), descend);
  } else {
    for (std::size_t i = 0; i < parts.size(); ++i) descend(i);
  }
  for (LibraryTree& part : parts) absorb(found, std::move(part));

  const bool has_many = !found.has_library && files.size() > kWorthAMount;
  for (std::size_t i = 0; i < files.size() && !has_many; ++i) examine(top, files[i], found);
  if (has_many ||
      (!found.has_library && (found.programs.size() > 1 || !found.directories.empty()))) {
    found.programs.clear();
    found.directories = {directory};
    // Only a new library could change that, so the files no longer matter.
    std::erase_if(found.examined, [](const std::string& path) { return !path.ends_with('/'); });
  }
  return found;
}

}  // namespace

bool is_library_name(std::string_view name) {
  return name.ends_with(".so") || name.find(".so.") != std::string_view::npos ||
         name.ends_with(".node");
}

LibraryTree search_libraries(int top) { return search(top, "."); }

}  // namespace cordon::view
