#pragma once

#include <string>
#include <vector>

#include "cordon/hostfs/host_files.hpp"
#include "cordon/inspector/process.hpp"
#include "cordon/policy/environment.hpp"
#include "cordon/view/trust_plan.hpp"
#include "cordon/view/view.hpp"

namespace cordon::supervisor {

/// The values of a policy's secrets, and what stands for them inside.
class BoundSecrets {
 public:
  BoundSecrets() = default;
  /// Throws SetupError if a value is missing or can't go into a request.
  BoundSecrets(const policy::Policy& policy, const policy::Environment& caller,
               hostfs::HostFiles& files);

  /// `files` must outlive the inspector, which reads a secret's file again when it changes.
  void hand_to(inspector::Process& inspector, hostfs::HostFiles& files) const;

  /// Puts the placeholders in place of the values.
  void disguise(std::string& text) const;
  std::vector<std::string> disguised(std::vector<std::string> command) const;
  /// Gives each secret's variable its placeholder, and disguises the values under other names.
  void disguise(policy::Environment& environment) const;
  /// Disguises the values in the settings that are carried in, and notes what stays exposed.
  void disguise(view::View& view) const;
  /// Lets the files that srt's settings mask show their placeholders.
  void add_stand_ins(view::TrustPlan& plan) const;

 private:
  struct Entry {
    const policy::Secret* secret;
    std::string value;
    std::string placeholder;
  };

  std::vector<Entry> entries_;
};

/// The command for reports, with "$NAME" where the caller's shell has put the value of a secret.
std::vector<std::string> without_values(std::vector<std::string> command,
                                        const policy::Policy& policy);

}  // namespace cordon::supervisor
