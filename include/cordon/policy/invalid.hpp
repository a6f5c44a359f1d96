#pragma once

#include <stdexcept>

namespace cordon::policy {

/// A flag, rule or file that the user must mend. what() names the value and the mend.
class Invalid : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace cordon::policy
