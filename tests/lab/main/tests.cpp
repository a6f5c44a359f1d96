// main() of the programs whose tests run in the lab.

#include <cstdio>

#include "lab/lab.hpp"

namespace cordon::lab {

std::vector<Caller> callers() {
  if (have_root()) return {Caller::kUser, Caller::kRoot};
  return {Caller::kUser};
}

void PrintTo(Caller caller, std::ostream* stream) {
  *stream << (caller == Caller::kRoot ? "root" : "user");
}

testing::AssertionResult has_text(std::string_view text, std::string_view part, bool wanted) {
  return testing::AssertionResult(contains(text, part) == wanted)
         << (wanted ? "missing \"" : "unwanted \"") << part << "\" in:\n"
         << text;
}

}  // namespace cordon::lab

int main(int argc, char** argv) try {
  cordon::lab::enter();
  testing::InitGoogleTest(&argc, argv);
  if (!cordon::lab::have_root() && !GTEST_FLAG_GET(list_tests)) {
    std::puts("Not started by root: the cases with root as cordon's caller are left out.");
  }
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::fprintf(stderr, "lab: %s\n", error.what());
  return 1;
}
