#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cordon::policy {

/// A filter in Docker's terms, after `includes` and `excludes` have been applied.
struct SyscallFilter {
  struct Action {
    std::string name;  ///< "SCMP_ACT_ALLOW"
    std::uint16_t error_number = 0;
  };
  struct Condition {
    unsigned index = 0;
    std::string op;  ///< "SCMP_CMP_EQ"
    std::uint64_t value = 0;
    std::uint64_t value_two = 0;
  };
  struct Entry {
    std::vector<std::string> names;
    Action action;
    std::vector<Condition> conditions;
  };

  Action default_action;
  std::vector<Entry> entries;
};

struct SeccompPolicy {
  enum class Kind { kChromium, kStrict, kNone, kFile };

  Kind kind = Kind::kChromium;
  std::string name = "chromium";  ///< As the user gave it; for kFile, the path.
  SyscallFilter filter;           ///< For kFile.
};

}  // namespace cordon::policy
