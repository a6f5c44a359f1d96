#include "programs.hpp"

#include <dirent.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "cordon/policy/path.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/parallel.hpp"
#include "cordon/sys/split.hpp"
#include "executable_format.hpp"

namespace cordon::view {
namespace {

using policy::join;
using Want = Survey::Want;

bool is_library_name(std::string_view name) {
  return name.ends_with(".so") || name.find(".so.") != std::string_view::npos ||
         name.ends_with(".node");
}

bool is_data_name(std::string_view name) {
  constexpr std::string_view kEndings[] = {"py",    "pyc", "pyi", "js", "ts",   "json",
                                           "md",    "h",   "a",   "pm", "pl",   "pc",
                                           "cmake", "rb",  "rs",  "go", "html", "map"};
  const std::size_t dot = name.rfind('.');
  return dot != name.npos &&
         std::ranges::find(kEndings, name.substr(dot + 1)) != std::end(kEndings);
}

bool is_program(const std::string& path) {
  return ::access(path.c_str(), X_OK) == 0 && is_elf(reader_of(path));
}

/// Library directories also hold helper programs, which the dynamic loader could start.
struct Contents {
  bool has_library = false;
  std::vector<policy::PathWish> helpers;
};

/// `top` is the open directory at `top_path`, and `beneath` is empty or like "/a/b".
Contents search(int top, const std::string& top_path, const std::string& beneath) {
  // A mount over the whole directory costs about as much as looking at this many files.
  constexpr std::size_t kWorthAMount = 16;
  const auto whole = [&] { return Contents{.helpers = {{Want::kNoExecute, top_path + beneath}}}; };
  const auto entries = sys::list_directory('.' + beneath, SIZE_MAX, top);
  if (!entries) return whole();

  Contents found;
  std::vector<std::string_view> directories;
  std::vector<std::string_view> files;
  for (const auto& [name, type] : *entries) {
    if (type == DT_DIR) {
      directories.push_back(name);
    } else if (type == DT_REG && is_library_name(name)) {
      found.has_library = true;
    } else if (type == DT_REG && !is_data_name(name)) {
      files.push_back(name);
    }
  }
  std::vector<Contents> parts(directories.size());
  const auto descend = [&](std::size_t i) {
    parts[i] = search(top, top_path, (beneath + '/').append(directories[i]));
  };
  if (beneath.empty()) {
    sys::in_parallel(parts.size(), descend);
  } else {
    for (std::size_t i = 0; i < parts.size(); ++i) descend(i);
  }
  for (Contents& part : parts) {
    found.has_library |= part.has_library;
    std::ranges::move(part.helpers, std::back_inserter(found.helpers));
  }

  if (!found.has_library && (found.helpers.size() + files.size() > kWorthAMount ||
                             std::ranges::any_of(found.helpers, &policy::PathWish::directory))) {
    return whole();
  }
  for (const std::string_view name : files)
    found.helpers.push_back({Want::kNoExecute, join(top_path + beneath, name), false});
  return found;
}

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

void allow_libraries(Survey& survey, const std::vector<std::string>& programs) {
  std::set<std::string> directories;
  for (const std::string& program : programs) {
    for (const std::string& candidate : library_directories(survey, program)) {
      const sys::Trace found = survey.trace(candidate);
      if (found.error == 0 && found.is_directory() && !survey.is_writable(found.path) &&
          survey.files().escaping_link(found) == nullptr) {
        directories.insert(found.path);
      }
    }
  }
  for (const std::string& directory : directories) {
    Contents found = search(sys::open_at(AT_FDCWD, directory, O_PATH).get(), directory, {});
    if (!found.has_library) continue;
    survey.add({Want::kExecute, directory});
    std::vector<char> to_mask(found.helpers.size());
    sys::in_parallel(to_mask.size(), [&](std::size_t i) {
      to_mask[i] = found.helpers[i].directory || is_program(found.helpers[i].path);
    });
    for (std::size_t i = 0; i < to_mask.size(); ++i) {
      if (to_mask[i] != 0) survey.add(std::move(found.helpers[i]));
    }
  }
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

std::vector<std::string> allow_programs(Survey& survey, std::span<const std::string> programs,
                                        std::string_view search_path,
                                        const std::string& directory) {
  std::vector<std::string> allowed;
  std::vector<std::string> names(programs.begin(), programs.end());
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::optional<sys::Trace> found = find_program(survey, names[i], search_path, directory);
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
  allow_libraries(survey, allowed);
  return allowed;
}

}  // namespace cordon::view
