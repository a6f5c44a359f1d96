#include "cordon/config/seccomp_file.hpp"

#include <gtest/gtest.h>

#include "cordon/policy/invalid.hpp"

namespace cordon::config {
namespace {

policy::SyscallFilter with_entry(const std::string& members) {
  return parse_seccomp_file(
      "{\"defaultAction\": \"SCMP_ACT_ERRNO\",\n\"syscalls\": [{" + members + "}]}", "f.json");
}

TEST(SeccompFile, ReadsActionsAndConditions) {
  const auto filter =
      with_entry(R"("names": ["clone", "unshare"], "action": "SCMP_ACT_ERRNO", "errnoRet": 38,
    "args": [{"index": 1, "op": "SCMP_CMP_MASKED_EQ", "value": 18446744073709551615, "valueTwo": 4}])");
  EXPECT_EQ(filter.default_action.error_number, EPERM);
  const auto& entry = filter.entries.at(0);
  EXPECT_EQ(entry.names, (std::vector<std::string>{"clone", "unshare"}));
  EXPECT_EQ(entry.action.error_number, ENOSYS);
  EXPECT_EQ(entry.conditions.at(0).index, 1U);
  EXPECT_EQ(entry.conditions.at(0).value, UINT64_MAX);
  EXPECT_EQ(entry.conditions.at(0).value_two, 4U);
}

TEST(SeccompFile, IncludesAndExcludesChooseTheEntries) {
  const std::pair<std::string, bool> cases[] = {
      {R"("includes": {}, "excludes": null, "args": null)", true},
      {R"("includes": {"caps": ["CAP_SYS_ADMIN"]})", false},
      {R"("excludes": {"caps": ["CAP_SYS_ADMIN"]})", true},
      {R"("includes": {"caps": ["CAP_SYS_CHROOT"]})", true},
      {R"("includes": {"caps": ["CAP_SYS_CHROOT", "CAP_SYS_ADMIN"]})", false},
      {R"("excludes": {"caps": ["CAP_SYS_ADMIN", "CAP_SYS_CHROOT"]})", false},
      {R"("includes": {"arches": ["amd64", "arm64"]})", true},
      {R"("includes": {"arches": ["s390x"]})", false},
      {R"("excludes": {"arches": ["amd64", "arm64"]})", false},
      {R"("includes": {"minKernel": "4.20"})", true},
      {R"("includes": {"minKernel": "100.0", "arches": ["amd64", "arm64"]})", false},
      {R"("excludes": {"minKernel": "4.8", "arches": ["s390x"]})", false},
  };
  for (const auto& [members, kept] : cases) {
    const auto filter = with_entry(R"("name": "ptrace", "action": "SCMP_ACT_ALLOW", )" + members);
    EXPECT_EQ(filter.entries.size(), kept ? 1U : 0U) << members;
  }
}

TEST(SeccompFile, AMistakeIsNamedWithItsPlace) {
  const std::string entry = R"("names": ["read"], "action": "SCMP_ACT_ERRNO", )";
  const std::pair<std::string, std::string> cases[] = {
      {R"("names": ["read"], "action": "SCMP_ACT_NOTIFY")", "SCMP_ACT_NOTIFY"},
      {R"("names": ["read"])", "action"},
      {entry + R"("name": "write")", "either"},
      {entry + R"("arg": [])", "args"},
      {entry + R"("errno": "EPERM")", "errnoRet"},
      {entry + R"("errnoRet": 70000)", "errnoRet"},
      {entry + R"("args": [{"index": 6, "op": "SCMP_CMP_EQ", "value": 0}])", "index"},
      {entry + R"("args": [{"index": 0, "op": "==", "value": 0}])", "SCMP_CMP_EQ"},
      {entry + R"("includes": {"minKernel": "new"})", "kernel version"},
      {entry + R"("includes": {"arches": ["x86_64"]})", "amd64"},
  };
  for (const auto& [members, mention] : cases) {
    try {
      with_entry(members);
      ADD_FAILURE() << "accepted " << members;
    } catch (const policy::Invalid& error) {
      const std::string message = error.what();
      EXPECT_TRUE(message.starts_with("f.json:2:")) << message;
      EXPECT_NE(message.find(mention), std::string::npos) << message;
    }
  }
}

}  // namespace
}  // namespace cordon::config
