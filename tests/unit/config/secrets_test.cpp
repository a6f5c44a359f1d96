#include <malloc.h>

#include <nlohmann/json.hpp>

#include "cordon/config/keys.hpp"
#include "cordon/config/srt_settings.hpp"
#include "fixture.hpp"

namespace cordon::config {
namespace {

class Secrets : public ConfigTest {
 protected:
  Secrets() { here.environment = {{"KEY", "the-real-value"}}; }

  static Strings flags_of(const policy::Policy& policy) {
    Strings flags;
    for (const policy::Rule& rule : policy.network.rules) flags.push_back(rule.flag());
    return flags;
  }

  policy::Policy under(const std::string& ceiling, const std::string& request) const {
    return resolve(layers({request}), load_ceilings({write("c.json", '{' + ceiling + '}')}, here),
                   here)
        .policy;
  }

  policy::Policy srt(const std::string& members) const {
    const JsonValue settings = JsonValue::parse('{' + members + '}', "srt.json");
    return resolve({read_srt_settings(settings, here.directory, here)}, {}, here).policy;
  }
};

TEST_F(Secrets, AMistakeIsNamedAndNoValueIsRepeated) {
  const std::pair<const char*, const char*> cases[] = {
      {R"("KEY")", "write NAME@RULE"},
      {R"("KEY=hunter2@a.test")", "without its value"},
      {R"("sk-hunter2@a.test")", "without its value"},
      {R"("KEY@")", "needs a rule"},
      {R"("KEY@GET,POST https://a.test/")", "'GET|POST https://HOST/'"},
      {R"("KEY@git+https://a.test/app#main,dev")", "once for each branch"},
      {R"("KEY@git+https://a.test/app#main, v1.x")", "once for each branch"},
      {R"("KEY@git+https://a.test/app#main,api.a.test,GET https://b.test/")", "accepted"},
      {R"("KEY@https://a.test/app#main")", "write git+https://"},
      {R"("KEY@*")", "only --deny takes *"},
      {R"("KEY@10.0.0.5")", "add --allow-private 10.0.0.5:443"},
      {R"("KEY@http://localhost:8080")", "add --allow-private localhost:8080"},
      {R"("PATH@a.test")", "can't be a secret"},
      {R"({"name": "KEY", "to": []})", "needs a rule"},
      {R"({"name": "KEY", "to": ["a.test"], "header": []})", "nearest valid key is \"headers\""},
      {R"({"name": "KEY", "to": ["a.test"], "headers": ["A: hunter2"]})", "name alone"},
      {R"({"name": "KEY", "to": ["a.test"], "headers": ["Host"]})", "steers the request"},
  };
  for (const auto& [item, mend] : cases) {
    const std::string profile = std::string(R"("secrets": [)") + item + "]";
    const std::string said = refusal([&] { policy_of({profile}); });
    EXPECT_TRUE(says(said, mend));
    EXPECT_FALSE(says(said, "hunter2"));
  }
}

TEST_F(Secrets, ThePrintedProfileReadsBackTheSame) {
  const policy::Policy policy = policy_of({R"("secrets": [" KEY @ a.test, GET http://b.test/a/",
      {"name": "KEY", "to": ["git+https://c.test/a#b"], "headers": ["X-Key"], "exclusive": true}])"});
  EXPECT_EQ(flags_of(policy),
            (Strings{"--secret KEY@https://a.test/", "--secret 'KEY@GET http://b.test:80/a/'",
                     "--secret 'KEY@git+https://c.test/a#b'"}));
  const std::string printed = profile_json(policy).at("secrets").dump();
  EXPECT_EQ(profile_json(policy_of({R"("secrets": )" + printed})), profile_json(policy));
}

TEST_F(Secrets, AnOptionalOneWithoutAValueOnlyAllows) {
  const std::string unset = R"("secrets": [{"name": "UNSET", "to": ["a.test"], "optional": true}])";
  EXPECT_EQ(flags_of(policy_of({unset})), Strings{"--allow a.test:443"});
  EXPECT_FALSE(policy_of({unset}).network.inspects());
  EXPECT_TRUE(policy_of({unset, R"("secrets": ["UNSET@a.test"])"}).network.inspects());
}

TEST_F(Secrets, ACeilingBoundsWhichVariableGoesWhere) {
  const std::string bound = R"("secrets": ["KEY@GET|POST https://a.test/api/",
      "KEY@git+https://g.test/app#agent/*"], "network": {"mode": "public"})";
  const std::string readable = R"("env": {"pass": ["KEY"]}, "network": {"allow": ["b.test"]})";
  const struct {
    const std::string& ceiling;
    const char* request;
    const char* result;
  } cases[] = {
      {bound, R"("secrets": ["KEY@GET https://a.test/api/v1"])", "accepted"},
      {bound, R"("secrets": ["KEY@git+https://g.test/app#agent/x-*"])", "accepted"},
      {bound, R"("secrets": ["KEY@https://a.test/api/"])", "is more than"},
      {bound, R"("secrets": ["KEY@GET https://a.test/"])", "is more than"},
      {bound, R"("secrets": ["KEY@GET http://a.test:443/api/"])", "is more than"},
      {bound, R"("secrets": ["KEY@git+https://g.test/app#*"])", "is more than"},
      {bound, R"("secrets": ["KEY@b.test"])", "is more than"},
      {bound, R"("secrets": ["OTHER@GET https://a.test/api/"])", "is more than"},
      {bound, R"("env": {"pass": ["KEY"]})", "is more than"},
      {bound, R"("secrets": [{"name": "KEY", "to": ["git+https://g.test/app"], "headers": ["A"]}])",
       "in the field a"},
      {bound, R"("secrets": [{"name": "KEY", "to": ["git+https://g.test/app"], "file": "~/key"}])",
       "come from"},
      {readable, R"("secrets": ["KEY@b.test"])", "accepted"},
      {readable, R"("secrets": ["KEY@c.test"])", "is more than"},
  };
  for (const auto& c : cases) {
    EXPECT_TRUE(says(refusal([&] { under(c.ceiling, c.request); }), c.result)) << c.request;
  }
}

TEST_F(Secrets, ACeilingsRestrictionsApplyUnasked) {
  const std::string ceiling =
      R"("secrets": [{"name": "KEY", "to": ["a.test"], "exclusive": true, "file": "key"}])";
  const policy::Secret secret =
      under(ceiling, R"("secrets": ["KEY@a.test"])").network.secrets.at(0);
  EXPECT_TRUE(secret.exclusive);
  EXPECT_EQ(secret.file, root + "/work/key");
  EXPECT_EQ(paths(under(ceiling, "").files.hidden), Strings{"work/key"});
  EXPECT_EQ(paths(under(ceiling, R"("network": {"mode": "none"})").files.hidden),
            Strings{"work/key"});
}

TEST_F(Secrets, AWiderRuleIsPointedOutAndSparesTheInspector) {
  const policy::Policy policy =
      policy_of({R"("network": {"allow": ["https://a.test/a/", "*.test"]})"});
  EXPECT_TRUE(says(policy.notes.at(0), "https://a.test/a/ (p.json:1) limits nothing, since"));
  EXPECT_FALSE(policy.network.inspects());
  EXPECT_TRUE(
      policy_of({R"("secrets": ["KEY@a.test"], "network": {"allow": ["a.test"]})"}).notes.empty());
}

TEST_F(Secrets, WhatWasWrittenForGosWholeStorageHostStillWorks) {
  const std::string go = R"("extends": ["go"])";
  const std::string whole = R"("network": {"allow": ["storage.googleapis.com", "*.golang.org"]})";
  EXPECT_TRUE(under(go, go).network.inspects());
  EXPECT_TRUE(under(whole, go).network.inspects());
  EXPECT_FALSE(under(go, R"("network": {"allow": ["storage.googleapis.com"]})").network.inspects());
  EXPECT_TRUE(policy_of({go, whole}).notes.empty());
}

TEST_F(Secrets, SrtsMaskBindsOnlyHostsThatItAllows) {
  const std::string network = R"("network": {"allowedDomains": ["*.a.test", "b.test", "c.test"],
      "tlsTerminate": {"excludeDomains": ["c.test"]}}, "credentials": {"envVars": [{"name": "KEY", )";
  const auto bound = [&](const std::string& entry) {
    Strings flags = flags_of(srt(network + entry + "}]}"));
    std::erase_if(flags, [](const std::string& flag) { return !flag.starts_with("--secret"); });
    return flags;
  };
  EXPECT_EQ(bound(R"("mode": "mask")"),
            (Strings{"--secret 'KEY@https://*.a.test/'", "--secret KEY@https://b.test/"}));
  EXPECT_EQ(bound(R"("mode": "mask", "injectHosts": ["x.a.test", "d.test"])"),
            Strings{"--secret KEY@https://x.a.test/"});
  EXPECT_TRUE(
      says(refusal([&] { bound(R"~("mode": "mask", "extract": "(a)")~"); }), "whole values"));
}

TEST_F(Secrets, AFileThatIsReadForEachCommandTakesNoMoreMemory) {
  const std::string file = root + "/home/key";
  std::ofstream(file) << "the-real-value";
  const auto read = [&] { here.files->read(file, hostfs::HostFiles::Use::kInput, "read it", 99); };
  const auto in_use = [] { return ::mallinfo2().uordblks + ::mallinfo2().hblkhd; };
  read();
  const std::size_t before = in_use();
  for (int i = 0; i < 1000; ++i) read();
  EXPECT_LT(in_use(), before + 10'000);
}

}  // namespace
}  // namespace cordon::config
