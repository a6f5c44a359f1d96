#include "cordon/config/srt_settings.hpp"

#include "fixture.hpp"

namespace cordon::config {
namespace {

using policy::RuleKind;
using policy::WorkspaceMode;

class Srt : public ConfigTest {
 protected:
  policy::Policy read(const std::string& members) const {
    const JsonValue settings = JsonValue::parse("{" + members + "}", "srt.json");
    return resolve({read_srt_settings(settings, here.directory, here)}, {}, here).policy;
  }
  policy::FilePolicy files(const std::string& members) const {
    return read(R"("filesystem": {)" + members + "}").files;
  }
};

TEST_F(Srt, NoPortMeansAnyPort) {
  const policy::Policy policy = read(R"("network": {
      "allowedDomains": ["a.test", "*.b.test:443", "10.0.0.5", "[fd12::1]", "localhost",
                         "app.localhost", "*.localhost"],
      "deniedDomains": ["c.test", "*:22"], "deniedResolvedAddresses": ["10.9.0.0/16", "fd99::/16"]})");
  EXPECT_EQ(rules_of(policy, RuleKind::kAllowLan),
            Strings({"a.test:*", "*.b.test:443", "10.0.0.5:*", "[fd12::1]:*"}));
  EXPECT_EQ(rules_of(policy, RuleKind::kDeny).size(), 4);
  ASSERT_EQ(policy.notes.size(), 1);
  EXPECT_TRUE(says(policy.notes[0], "localhost is the sandbox's own"));
  EXPECT_EQ(read(R"("network": {"deniedDomains": ["*"]})").network.rules.size(), 1);
}

TEST_F(Srt, ReadsAreOpenAndWritesClosed) {
  EXPECT_EQ(paths(files("").read_only), Strings({"/"}));
  EXPECT_EQ(files("").workspace, WorkspaceMode::kReadOnly);
  EXPECT_EQ(files(R"("allowWrite": ["."])").workspace, WorkspaceMode::kReadWrite);
  EXPECT_EQ(files(R"("denyRead": [".."])").workspace, WorkspaceMode::kNone);
  EXPECT_EQ(files(R"("denyRead": [".."], "allowRead": ["."])").workspace, WorkspaceMode::kReadOnly);
}

TEST_F(Srt, DenyWriteAlwaysWins) {
  const policy::FilePolicy policy =
      files(R"("allowWrite": ["./**", "sub/deep", ".git/hooks"], "denyWrite": ["sub"])");
  EXPECT_EQ(paths(policy.read_write), Strings({"work"}));
  EXPECT_EQ(paths(policy.read_only), Strings({"/", "work/sub", "work/sub/deep"}));
  EXPECT_EQ(files(R"("allowWrite": ["."], "denyWrite": [".."])").workspace,
            WorkspaceMode::kReadOnly);
}

TEST_F(Srt, ReadAndWriteEntriesLeaveEachOtherAlone) {
  const policy::FilePolicy policy = files(R"("denyRead": ["~", "sub"], "denyWrite": ["~/notes"],
      "allowWrite": ["."], "allowRead": ["sub/open", "src"])");
  EXPECT_EQ(paths(policy.hidden), Strings({"home", "work/sub"}));
  EXPECT_EQ(paths(policy.read_only), Strings({"/"}))
      << "denyWrite reveals nothing, allowRead freezes nothing";
  EXPECT_EQ(paths(policy.read_write), Strings({"work", "work/sub/open"}));
}

TEST_F(Srt, APlantedLinkLiftsNoDeny) {
  std::filesystem::create_symlink(root + "/data", root + "/work/docs");
  EXPECT_EQ(paths(files(R"("denyRead": ["../data"], "allowRead": ["docs"])").hidden),
            Strings({"data"}));
  EXPECT_EQ(paths(files(R"("allowRead": ["../data"], "allowWrite": ["docs"])").read_write),
            Strings());
  EXPECT_EQ(paths(files(R"("allowRead": ["../data"], "allowWrite": ["../data"])").read_write),
            Strings({"data"}));
}

TEST_F(Srt, GlobsAreExpandedUnlessLiteral) {
  for (const char* name : {"work/.a.pem", "work/sub/b.pem", "work/sub/c.txt", "work/[x]", "work/x"})
    write(name, "");
  EXPECT_EQ(paths(files(R"("denyRead": ["**/*.pem"])").hidden),
            Strings({"work/.a.pem", "work/sub/b.pem"}));
  EXPECT_EQ(paths(files(R"("denyRead": ["~/../work/s?b/*.txt"])").hidden),
            Strings({"work/sub/c.txt"}));
  EXPECT_EQ(paths(files(R"("denyRead": [{"path": "[x]", "literal": true}])").hidden),
            Strings({"work/[x]"}));
}

TEST_F(Srt, ADenyThatCannotHoldIsSaid) {
  const policy::Policy policy =
      read(R"("filesystem": {"allowWrite": ["."], "denyWrite": [".env"]})");
  EXPECT_TRUE(
      says(policy.notes.at(0), "denyWrite can't keep " + root + "/work/.env from being created"));
}

TEST_F(Srt, DeniedCredentialsAreWithheld) {
  here.environment = {{"TOKEN", "1"}, {"EDITOR", "vi"}, {"HTTPS_PROXY", "x"}};
  EXPECT_TRUE(read("").env.pass_all);
  const policy::Policy policy =
      read(R"("credentials": {"envVars": [{"name": "TOKEN", "mode": "deny"}],
                                                       "files": [{"path": "~/key", "mode": "deny"}]})");
  EXPECT_FALSE(policy.env.pass_all);
  EXPECT_EQ(policy.env.pass, Strings({"EDITOR"}));
  EXPECT_EQ(paths(policy.files.hidden), Strings({"home/key"}));
}

TEST_F(Srt, NoProtectiveKeyIsDropped) {
  const std::pair<std::string, std::string> cases[] = {
      {R"("network": {"mitmProxy": {}})", "network.mitmProxy: cordon can't honour"},
      {R"("network": {"mitmProxy": {}})", "network.mitmProxy: cordon can't honour"},
      {R"("network": {"refuseOpaqueTunnels": true})", "refuseOpaqueTunnels: cordon can't honour"},
      {R"("network": {"httpProxyPort": 8080})", "httpProxyPort: cordon can't honour"},
      {R"("network": {"keyOfTheFuture": true})", "unknown key"},
      {R"("credentials": {"envVars": [{"name": "A", "mode": "mask"}]})",
       "needs network.tlsTerminate"},
      {R"("credentials": {"envVars": [{"name": "LC_ALL", "mode": "deny"}]})", "always passes"},
      {R"("network": {"refuseOpaqueTunnels": false, "allowLocalBinding": true}, "allowPty": true)",
       "accepted"},
  };
  for (const auto& c : cases) EXPECT_TRUE(says(refusal([&] { read(c.first); }), c.second));
}

}  // namespace
}  // namespace cordon::config
