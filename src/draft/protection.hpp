#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cordon/policy/defaults.hpp"
#include "cordon/policy/environment.hpp"
#include "cordon/sys/trace.hpp"
#include "part.hpp"

namespace cordon::draft {

/// Knows the changes that programs outside the sandbox may run once they are applied: those to the
/// paths that an ordinary run finds read-only, whether or not they exist yet.
class Protection {
 public:
  Protection(const std::deque<Part>& parts, const policy::Defaults& defaults,
             const policy::Environment& caller);

  /// The path, relative as the change's is, that makes it protected. "" if none does.
  std::string reason(const Part& part, const Pending& change);

 private:
  enum class Repository { kNone, kLasting, kNewOrGone };

  void add(const std::string& path);
  void add_pattern(const std::string& workspace, std::string_view pattern);
  bool is_listed(const Part& part, const std::string& path, bool with_descendants) const;
  Repository repository_at(const Part& part, const std::string& path);

  const policy::Defaults& defaults_;
  sys::Tracer tracer_;
  std::set<std::string> paths_;        ///< Absolute and in lower case.
  std::vector<std::string> patterns_;  ///< From the workspace.
  std::map<std::string, Repository> repositories_;
};

}  // namespace cordon::draft
