#pragma once

#include <string>
#include <string_view>

#include "cordon/sys/fd.hpp"

namespace cordon::supervisor {

/// A file that cordon writes and the command must not touch: a report, events, a learnt profile.
class OutputFile {
 public:
  enum class Existing { kTruncate, kKeep };

  /// Opens or creates `path` before the command runs. Follows no link that lies in `workspace`.
  /// "/dev/fd/N", "/dev/stdout" and "/dev/stderr" stand for those descriptors. `flag` names it in
  /// messages. Throws SetupError.
  OutputFile(const std::string& path, const std::string& workspace, std::string_view flag,
             Existing existing = Existing::kTruncate);

  int fd() const { return fd_.get(); }
  /// For RunRequest::guarded_files; empty unless it is a file with a name.
  const std::string& path() const { return path_; }
  /// Makes `text` the whole content. Throws SetupError.
  void replace(std::string_view text) const;

 private:
  sys::Fd fd_;
  std::string path_;
  std::string name_;
  bool rewritable_ = false;
};

}  // namespace cordon::supervisor
