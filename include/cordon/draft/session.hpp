#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/draft/change.hpp"
#include "cordon/hostfs/host_files.hpp"
#include "cordon/policy/defaults.hpp"
#include "cordon/policy/environment.hpp"
#include "cordon/policy/mount_plan.hpp"
#include "cordon/policy/policy.hpp"

namespace cordon::draft {

inline constexpr std::string_view kDefaultName = "default";

class Draft;

/// A draft's part in one run with --workspace review. Everything throws SetupError.
class Session {
 public:
  /// Opens or makes the draft, and keeps every other cordon off it.
  Session(const policy::FilePolicy& files, policy::Environment caller,
          const hostfs::HostFiles& host, const policy::Defaults& defaults);
  ~Session();

  /// The host's trees, each with the copy that the sandbox gets in its place.
  const std::map<std::string, std::string>& copies() const { return copies_; }

  /// Brings the copies up to date, but for what the plan mounts over. Takes out of the plan what
  /// covers a path that the draft has deleted. Returns lines for the user.
  std::vector<std::string> prepare(policy::MountPlan& plan, bool quiet);

  struct Outcome {
    ChangeList list;
    std::vector<std::string> summary;
  };
  /// Call once every process of the sandbox has ended.
  Outcome finish();

 private:
  std::string flags() const;

  policy::Environment caller_;
  const policy::Defaults& defaults_;
  std::unique_ptr<Draft> draft_;
  std::map<std::string, std::string> copies_;
  bool is_found_from_here_ = false;
};

/// What a run with --workspace discard wrote. `scratch` is the sandbox's tmpfs.
ChangeList discarded_changes(const policy::FilePolicy& files, const policy::MountPlan& plan,
                             int scratch);

}  // namespace cordon::draft
