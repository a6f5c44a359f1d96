#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cordon::sys {

/// Why a launch can't go on. what() reads "cannot STEP: CAUSE; REMEDY".
class SetupError : public std::runtime_error {
 public:
  SetupError(std::string step, std::string cause, std::string remedy = {}, int error_number = 0);

  const std::string& step() const { return step_; }
  const std::string& cause() const { return cause_; }
  const std::string& remedy() const { return remedy_; }
  int error_number() const { return error_number_; }

 private:
  std::string step_;
  std::string cause_;
  std::string remedy_;
  int error_number_;
};

std::string error_text(int error_number);

/// Throws a SetupError whose cause is `error_number`.
[[noreturn]] void fail(std::string_view step, int error_number = errno);

/// Returns a system call's result, or throws with errno if it is negative.
template <typename Result>
Result check(Result result, std::string_view step) {
  if (result < 0) fail(step);
  return result;
}

}  // namespace cordon::sys
