#include "programs.hpp"

#include <glob.h>

#include <algorithm>
#include <set>

#include "cordon/policy/path.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"
#include "executable_format.hpp"
#include "library_cache.hpp"

namespace cordon::view {
namespace {

using policy::join;
using Want = Survey::Want;

std::vector<std::string> matching(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (::glob(pattern.c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  ::globfree(&found);
  return paths;
}

/// Where a program's libraries and plug-ins are, beyond the dynamic loader's own directory.
std::vector<std::string> library_directories(Survey& survey, const std::string& program) {
  const std::string bin = policy::parent_of(program);
  const std::string_view name = policy::name_of(program);
  if (is_library_name(name)) return {bin};
  const std::string prefix = policy::parent_of(bin);
  if (!survey.is_too_wide(prefix)) {
    std::vector<std::string> own = {join(prefix, "lib"), join(prefix, "lib64")};
    // A helper such as gcc's collect2 has its plug-ins beside it.
    if (bin.starts_with("/usr/lib/") || bin.starts_with("/usr/libexec/")) own.push_back(bin);
    return own;
  }
  // /usr/bin/python3.11 has /usr/lib/python3 and /usr/lib/python3.11.
  const std::string stem(name.substr(0, name.find_first_not_of("abcdefghijklmnopqrstuvwxyz")));
  std::vector<std::string> directories = matching(join(prefix, "lib/" + stem + "[0-9]*"));
  if (!stem.empty()) directories.push_back(join(prefix, "lib/" + stem));
  if (prefix == "/usr/local") directories.emplace_back("/usr/local/lib");
  return directories;
}

void allow_all_but_helpers(Survey& survey, const std::string& directory) {
  const sys::Fd top = sys::open_at(AT_FDCWD, directory, O_PATH);
  if (!top) return;
  const LibraryTree tree = libraries_in(top.get());
  if (!tree.has_library) return;
  survey.add({Want::kExecute, directory});
  for (const std::string& path : tree.directories)
    survey.add({Want::kNoExecute, directory + path.substr(1)});
  for (const std::string& path : tree.programs)
    survey.add({Want::kNoExecute, directory + path.substr(1), false});
}

void allow_libraries(Survey& survey, View& view) {
  std::set<std::string> directories;
  for (const std::string& program : view.programs) {
    for (const std::string& candidate : library_directories(survey, program)) {
      const sys::Trace found = survey.trace(candidate);
      if (found.error != 0 || !found.is_directory()) continue;
      if (survey.is_writable(found.path)) {
        view.caveats.push_back({"under --exec no library loads from " + found.path +
                                    ", since a command could have written it; name one that you "
                                    "trust with --exec FILE",
                                std::string(policy::name_of(program)),
                                carry::Caveat::Needs::kFailure});
      } else if (survey.files().escaping_link(found) == nullptr) {
        directories.insert(found.path);
      }
    }
  }
  for (const std::string& directory : directories) allow_all_but_helpers(survey, directory);
}

std::optional<sys::Trace> find_program(Survey& survey, const std::string& name,
                                       std::string_view search_path, const std::string& directory) {
  const bool is_path = name.find('/') != std::string::npos;
  for (const std::string_view entry : sys::split(is_path ? "." : search_path, ':')) {
    std::string path = name.starts_with('/') ? name : join(entry, name);
    if (!path.starts_with('/')) path = join(directory, path);
    sys::Trace found = survey.trace(path);
    if (found.error == 0 && S_ISREG(found.status.st_mode) && (found.status.st_mode & 0111) != 0) {
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace

void allow_programs(Survey& survey, std::span<const std::string> programs,
                    std::string_view search_path, View& view) {
  std::vector<std::string>& allowed = view.programs;
  std::vector<std::string> names(programs.begin(), programs.end());
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::optional<sys::Trace> found =
        find_program(survey, names[i], search_path, view.workspace);
    if (!found) {
      throw sys::SetupError(
          (i < programs.size() ? "allow --exec " : "allow the interpreter ") + names[i],
          "there is no such program, or it isn't executable",
          "give a name on PATH, or the path of an executable file");
    }
    if (std::ranges::count(allowed, found->path) > 0) continue;
    allowed.push_back(found->path);
    survey.add({Want::kExecute, found->path, false});
    std::ranges::move(interpreters_of(reader_of(found->path)), std::back_inserter(names));
  }
  allow_libraries(survey, view);
}

}  // namespace cordon::view
