#pragma once

#include <string>
#include <string_view>

#include "cordon/sys/fd.hpp"
#include "lab/world.hpp"

namespace cordon::lab {

/// A World's mount namespace, which the calling thread is in for as long as this lives.
class FileSystem {
 public:
  FileSystem(Caller caller, World::Tmp tmp);
  ~FileSystem();

 private:
  sys::Fd outer_;
  sys::Fd directory_;
};

/// Replaces whatever is at `path` by a rename, making its parents.
void put_file(const std::string& path, std::string_view text, mode_t mode = 0644);

}  // namespace cordon::lab
