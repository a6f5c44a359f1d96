#pragma once

#include <string>

namespace cordon::confine {

/// This process's label, such as "cordon (enforce)". Empty without AppArmor.
std::string apparmor_label();

/// A profile's name that no binary at another path has.
std::string apparmor_profile_name();

/// profiles/apparmor/cordon, with that name and this binary's path. Throws SetupError.
std::string apparmor_profile();

}  // namespace cordon::confine
