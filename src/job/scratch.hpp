#pragma once

#include <string>

#include "cordon/config/layer.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::job {

/// With a root caller, --user is a real user of the host, who must own what cordon made for the
/// step. Throws SetupError.
void give_to_user(const std::string& path, const config::Layers& layers);

/// A private directory under $TMPDIR for as long as this object lives. One that a killed process
/// left behind is removed when the same user makes the next.
class Scratch {
 public:
  /// Throws SetupError.
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  /// With links resolved.
  const std::string& path() const { return path_; }
  /// Makes a new directory in it, and returns that one's path.
  std::string add_directory();

 private:
  std::string path_;
  sys::Fd lock_;
  int directories_ = 0;
};

}  // namespace cordon::job
