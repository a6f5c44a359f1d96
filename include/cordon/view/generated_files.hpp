#pragma once

#include <map>
#include <string>

#include "cordon/policy/network.hpp"
#include "cordon/view/trust_plan.hpp"
#include "cordon/view/view.hpp"

namespace cordon::view {

/// Names a new UTS namespace "cordon". Under a seccomp filter, as in a container or a hardened
/// service, it keeps the host's name: many filters refuse the call, and some kill for it.
void name_host();

/// The files that cordon writes for the command: name to content.
struct GeneratedFiles {
  std::map<std::string, std::string> etc;
  std::map<std::string, std::string> home;
  TrustPlan trust;  ///< Empty unless the run has an inspector.
};

/// The name that the command's uid has in its passwd file.
std::string user_name(const policy::Environment& caller);

GeneratedFiles generate_files(const policy::NetworkPolicy& network, const View& view,
                              policy::UserIds ids, const std::string& user);

}  // namespace cordon::view
