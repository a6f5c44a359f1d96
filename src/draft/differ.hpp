#pragma once

#include <string>
#include <string_view>

#include "cordon/confine/helper.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::draft {

/// Compares contents in a confined process, since a command chose them.
class Differ {
 public:
  struct Answer {
    std::string old_name;  ///< As git names a blob.
    std::string new_name;
    std::string hunks;
  };

  /// Both throw SetupError.
  Differ();
  Answer compare(std::string_view before, std::string_view after);

 private:
  confine::HelperProcess helper_;
  sys::Fd requests_;
  sys::Fd answers_;
};

}  // namespace cordon::draft
