#pragma once

#include <string>
#include <vector>

#include "cordon/hostfs/host_files.hpp"
#include "cordon/policy/environment.hpp"
#include "cordon/view/view.hpp"

namespace cordon::supervisor {

/// The values of a policy's secrets, and what stands for them inside.
class BoundSecrets {
 public:
  struct Entry {
    const policy::Secret* secret;
    std::string value;
    std::string placeholder;
  };

  /// Throws SetupError if a value is missing or can't go into a request.
  BoundSecrets(const policy::Policy& policy, const policy::Environment& caller,
               hostfs::HostFiles& files);

  const std::vector<Entry>& entries() const { return entries_; }

  /// Puts the placeholders in place of the values. Returns whether there were any.
  bool disguise(std::string& text) const;
  /// Gives each secret's variable its placeholder, and disguises the values under other names.
  void disguise(policy::Environment& environment) const;
  /// Disguises the values in the settings that are carried in, and notes what stays exposed.
  void disguise(view::View& view) const;

 private:
  std::vector<Entry> entries_;
};

/// The value in a secret's file, without the white space around it. Throws SetupError.
std::string read_secret_file(const policy::Secret& secret, hostfs::HostFiles& files);

}  // namespace cordon::supervisor
