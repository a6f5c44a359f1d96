#pragma once

#include <exception>
#include <string>
#include <vector>

#include "cordon/hostfs/host_files.hpp"
#include "cordon/inspector/process.hpp"
#include "cordon/policy/environment.hpp"
#include "cordon/policy/value_mask.hpp"
#include "cordon/view/trust_plan.hpp"
#include "cordon/view/view.hpp"

namespace cordon::supervisor {

/// The values of a policy's secrets, and what stands for them inside.
class BoundSecrets {
 public:
  BoundSecrets() = default;
  /// Reads every value that it can, so that the report of a failed launch is free of them too.
  BoundSecrets(const policy::Policy& policy, hostfs::HostFiles& files);

  /// Throws SetupError if a value is missing or can't go into a request.
  void require_values() const;
  /// A copy that also knows the values that the secrets' files hold by now.
  BoundSecrets with_present_values(hostfs::HostFiles& files) const;
  /// For reports and messages: gives "$NAME" where the caller's shell has put a value.
  const policy::ValueMask& names() const { return names_; }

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
  policy::ValueMask placeholders_;
  policy::ValueMask names_;
  std::exception_ptr failure_;  ///< The first.
};

}  // namespace cordon::supervisor
