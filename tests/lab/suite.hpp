#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <string>

#include "cordon/sys/fd.hpp"

namespace cordon::lab {

/// Holds cordon and the probes. A system directory, so that every sandbox shows it.
inline const std::string kTools = "/usr/local/sbin";
inline const std::string kSource = "/srv/source";
inline const std::string kScratch = "/srv/lab";

/// What enter() found and made, for every World of the program.
struct Suite {
  bool root = false;
  /// The ordinary user.
  uid_t uid = 0;
  gid_t gid = 0;
  rlimit open_files{};
  /// A directory on the real disk, removed when the program ends.
  std::string disk;
};

/// Throws unless enter() has been called.
const Suite& suite();

/// The calling thread's namespace of that kind ("net", "mnt").
sys::Fd current_namespace(const std::string& kind);
void mount_tmpfs(const std::string& target);
void bind_mount(const std::string& source, const std::string& target);

}  // namespace cordon::lab
