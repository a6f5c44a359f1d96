#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cordon/config/ci_layer.hpp"
#include "cordon/config/layer.hpp"
#include "cordon/config/surroundings.hpp"
#include "cordon/policy/hint.hpp"

// Everything here throws policy::Invalid.
namespace cordon::config {

/// An upper bound. To let B only narrow A, resolve A's layers and then B's under {name, merged(A)}.
struct Ceiling {
  std::string name;  ///< As in "--allow a.test is more than NAME grants": "the ceiling ci.json".
  Layer grants;
};

/// The system's ceiling, if it exists, then those of `files`.
std::vector<Ceiling> load_ceilings(const std::vector<std::string>& files,
                                   const Surroundings& surroundings);

/// The first of `ceilings` that would refuse `rule`, or null.
const Ceiling* ceiling_against_rule(const policy::Rule& rule, const std::vector<Ceiling>& ceilings);

/// The first of `ceilings` that would refuse what policy::allowing_flag suggests, or null.
const Ceiling* ceiling_against_hint(const policy::Destination& destination, policy::Reason reason,
                                    const std::vector<Ceiling>& ceilings);

/// A policy that has passed its ceilings, with what else its run needs. Nothing else can be
/// launched, only resolve() makes one, and it can't be changed afterwards.
class ResolvedPolicy {
 public:
  const policy::Policy policy;
  const policy::Defaults defaults;
  /// What opened the files that the policy was read from.
  const std::shared_ptr<hostfs::HostFiles> files;
  /// As they were read for this policy.
  const std::shared_ptr<const std::vector<Ceiling>> ceilings;
  /// Both hold to those.
  const policy::RuleChecker ceiling_against_live_rule;
  const policy::HintChecker ceiling_against;
  /// A line that offers --repo, for a person or after a failure. Empty if that wouldn't help.
  const std::string repo_hint;
  /// Even if it is the default.
  const bool synthetic_range_is_given;

 private:
  friend ResolvedPolicy resolve(const Layers&, const std::vector<Ceiling>&, const Surroundings&,
                                const CiLayer&);

  ResolvedPolicy(policy::Policy checked, const Surroundings& here,
                 std::shared_ptr<const std::vector<Ceiling>> bounds, policy::RuleChecker rules,
                 policy::HintChecker hints, std::string repo, bool range_is_given)
      : policy(std::move(checked)),
        defaults(here.defaults),
        files(here.files),
        ceilings(std::move(bounds)),
        ceiling_against_live_rule(std::move(rules)),
        ceiling_against(std::move(hints)),
        repo_hint(std::move(repo)),
        synthetic_range_is_given(range_is_given) {}
};

/// Merges `layers`, refuses what has no effect or exceeds a ceiling, and takes over the ceilings'
/// own restrictions. Links are judged as they stand now, so call it again right before each run.
ResolvedPolicy resolve(const Layers& layers, const std::vector<Ceiling>& ceilings,
                       const Surroundings& surroundings, const CiLayer& ci = {});

/// Where the command would start, before any check: the workspace, unless --repo widens that.
std::string workspace_of(const Layers& layers, const Surroundings& surroundings);

}  // namespace cordon::config
