#include "cordon/doctor/doctor.hpp"

#include "command.hpp"
#include "cordon/confine/apparmor.hpp"
#include "cordon/policy/invalid.hpp"

namespace cordon::cli {
namespace {

int run_doctor(const Arguments& arguments) {
  if (!arguments.operands.empty()) {
    throw policy::Invalid("cordon doctor takes no operand, but got \"" +
                          arguments.operands.front() + '"');
  }
  if (arguments.has("--apparmor-profile")) {
    print(confine::apparmor_profile());
    return 0;
  }
  const doctor::Diagnosis diagnosis = doctor::diagnose(arguments.has("--json"));
  print(diagnosis.text);
  return diagnosis.works ? 0 : 1;
}

}  // namespace

Command doctor_command() {
  return {
      .name = "doctor",
      .summary = "Try what this machine can enforce, and say how to mend the rest",
      .examples =
          "cordon doctor\n"
          "cordon doctor --json | jq '.checks[] | select(.status != \"ok\")'\n",
      .flags = {{"--json", "", "", "Print JSON", "Output"},
                {"--apparmor-profile", "", "",
                 "Only print the profile that this binary needs on Ubuntu", "Output"}},
      .main = run_doctor,
  };
}

}  // namespace cordon::cli
