#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cordon/policy/policy.hpp"
#include "job.hpp"
#include "masker.hpp"

namespace cordon::job {

/// Which of a job's variables are secret, and whose they are.
class Secrets {
 public:
  explicit Secrets(const config::Surroundings& surroundings) : surroundings_(surroundings) {}

  /// Notes those that reach `step` under `policy`.
  void collect(const Step& step, const policy::Policy& policy);
  /// The secrets of other steps, which `step` must not get however broadly `policy` passes
  /// variables.
  std::set<std::string> of_others(const Step& step, const policy::Policy& policy) const;
  /// The files of other steps' secrets, but for those that `policy` grants by their own name.
  std::set<std::string> files_of_others(const policy::Policy& policy) const;
  Masker masker() const { return Masker(values_); }

 private:
  const config::Surroundings& surroundings_;
  std::vector<std::string> values_;
  std::multimap<std::string, std::string> listed_;  ///< Under some step's `secrets`, with values.
  std::set<std::string> owned_;                     ///< Passed by name in some step's own policy.
  std::set<std::string> files_;
};

}  // namespace cordon::job
