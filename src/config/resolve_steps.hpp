#pragma once

#include <set>
#include <string>
#include <vector>

#include "cordon/config/resolve.hpp"

// The steps of resolve(), in its order. Each may throw policy::Invalid.
namespace cordon::config {

/// Refuses a setting that the network mode or another setting leaves without effect. A later layer
/// may switch off what an earlier one grants, so that `--net none` works with any profile; it may
/// not switch off a deny.
void refuse_ineffective(const Layers& layers);

struct EnclosingRepository {
  std::string top;    ///< The directory that was asked about, if there is a `doubt`.
  std::string doubt;  ///< Why no repository can be the workspace.
};
EnclosingRepository enclosing_repository(const std::string& directory, const Surroundings& here);

/// Hides a relative path as seen from `base`, from the workspace and from where the command starts.
void hide_from_each(Layer& request, const policy::PathGrant& grant, const std::string& base,
                    const Surroundings& here);

/// Makes one secret of those that have one name, hides its file, and keeps its variable from being
/// passed.
void join_secrets(Layer& request, const Surroundings& here);

/// Drops the optional secrets that have no value, and all of them if there is no gateway. Their
/// rules go on as plain ones. Returns their names, whose variables must stay out all the same.
std::set<std::string> drop_idle_secrets(Layer& request, const Surroundings& here);

/// Notes each narrow rule that a wider one covers, and drops it if it would need the inspector.
void drop_pointless_rules(Layer& request);

/// Applies each setting's ceiling rule to a merged request whose paths are absolute.
void apply_ceiling(Layer& request, const Ceiling& ceiling, const Surroundings& here);

/// Notes the lowest bound on each limit that hints offer to raise.
void note_caps(policy::Limits& limits, const std::vector<Ceiling>& ceilings);

/// Refuses a PATH from an environment file that a sandbox may have written, if it would show more
/// than the request names.
void bound_untrusted_path(const Layer& request, const Surroundings& here);

/// Adds a note for each variable that is named to be passed and won't be.
void note_unpassed_variables(Layer& request, const Surroundings& here);

/// The first of `ceilings` that doesn't let `directory` be shared in `mode`, or null.
const Ceiling* ceiling_against_sharing(const std::string& directory, policy::WorkspaceMode mode,
                                       const std::vector<Ceiling>& ceilings,
                                       const Surroundings& here);

/// Shares the git directory of a linked worktree or a submodule, or notes why not.
void add_linked_repository(policy::Policy& policy, const std::vector<Ceiling>& ceilings,
                           const Surroundings& here);

/// Returns ResolvedPolicy::repo_hint, or adds it to the notes where it can't wait for a failure.
std::string offer_repository(policy::Policy& policy, const std::vector<Ceiling>& ceilings,
                             const Surroundings& here);

}  // namespace cordon::config
