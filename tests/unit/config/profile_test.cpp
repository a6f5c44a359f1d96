#include <nlohmann/json.hpp>

#include "cordon/config/keys.hpp"
#include "fixture.hpp"

namespace cordon::config {
namespace {

using policy::NetworkMode;
using policy::RuleKind;
using Profile = ConfigTest;

TEST_F(Profile, MistakesNameThePlaceAndTheMend) {
  const std::pair<std::string, std::string> cases[] = {
      {R"("netwrok": {})",
       R"(p.json:1:2: netwrok: unknown key "netwrok"; the nearest valid key is "network")"},
      {R"("network": {"allowprivate": []})", R"(nearest valid key is "allowPrivate")"},
      {R"("network": {"allowedHosts": []})", R"(nearest valid key is "allow")"},
      {R"("limits": {"disk": 1})", "use memory, cpus, pids, timeout or enforce"},
      {R"("limits": {"memory": 512})", "did you mean 512m?"},
      {R"("env": {"A": "1"})", "a variable belongs in env.set"},
      {R"("network": {"allowedDomains": []})", "--srt-settings"},
      {R"("allow": [])", R"(it belongs in "network")"},
      {R"("limits": {"seccomp": "none"})", "it belongs at the top level"},
      {R"("network": {"allow": "a.test"})",
       "network.allow: expected a list, in [ ], but found a string"},
      {R"("network": {"allow": ["a.test", 5]})",
       "p.json:1:34: network.allow[1]: expected a string"},
      {R"("network": {"allow": ["10.0.0.5"]})", "--allow-private"},
      {R"("network": {"mode": "open"})", "use allowlist, public, none or host"},
      {R"("network": {"syntheticRange": "127.0.0.0/16"})", "clear of loopback"},
      {R"("network": null)", "expected an object"},
      {R"("limits": {"cpus": NaN})", "JSON has no NaN"},
      {R"("env": {"all": True})", "JSON has no True"},
      {R"("limits": {"cpus": null})", "but found null"},
      {R"("version": 2)", "only version 1"},
      {R"("user": 0)", "never runs with root's ids"},
      {R"("user": "1000:0")", "never runs with root's ids"},
      {R"("user": 4294967295)", "UID:GID"},
      {R"("keepFds": [2])", "from 3 up"},
      {R"("seccomp": "docker")", "chromium, strict or none"},
      {R"("env": {"pass": ["A=1"]})", "variable name"},
      {R"("env": {"set": {"A=B": "1"}})", "can't hold ="},
      {R"("filesystem": {"ro": [""]})", "empty"},
      {R"("filesystem": {"ro": ["~bob/x"]})", "only for your own home"},
      {R"("filesystem": {"directory": "missing"})", "No such file"},
      {R"("extends": ["nmp"])", R"(extends[0]: no profile is called "nmp"; the nearest is "npm")"},
  };
  for (const auto& c : cases) EXPECT_TRUE(says(refusal([&] { policy_of({c.first}); }), c.second));
}

TEST_F(Profile, ListsAddUpAndTheLaterValueWins) {
  const policy::Policy policy = policy_of({
      R"("network": {"allow": ["a.test"]}, "limits": {"memory": "1g", "pids": 9},
         "env": {"set": {"A": "1", "B": "1", "C": "1"}})",
      R"("network": {"allow": ["b.test"]}, "limits": {"memory": "none"},
         "env": {"set": {"A": 2}, "pass": ["B"]})",
  });
  EXPECT_EQ(rules_of(policy, RuleKind::kAllow), Strings({"a.test", "b.test"}));
  EXPECT_EQ(policy.limits.memory, 0);
  EXPECT_EQ(policy.limits.pids, 9);
  EXPECT_EQ(policy.env.set, decltype(policy.env.set)({{"A", "2"}, {"C", "1"}}));
  EXPECT_EQ(policy.network.rules[0].origin, "p.json:1");
}

TEST_F(Profile, NumbersMayBeSpeltAsProgramsWriteThem) {
  const policy::Policy policy =
      policy_of({R"("version": 1.0, "user": 1234.0, "env": {"set": {"PYTHON": 3.10}},
      "limits": {"cpus": 1.5E+00, "pids": 512.0, "memory": 1e9})"});
  EXPECT_EQ(policy.limits.cpus, 1.5);
  EXPECT_EQ(policy.limits.pids, 512);
  EXPECT_EQ(policy.limits.memory, 1'000'000'000);
  EXPECT_EQ(policy.env.set.at("PYTHON"), "3.10");
}

TEST_F(Profile, CommasSeparateNamesButNotPaths) {
  const policy::Policy policy = policy_of({R"("env": {"pass": ["A, B"], "set": {"C": "1,2"}},
      "filesystem": {"exec": ["git ,sh", "/a,b"], "ro": ["/c,d"]})"});
  EXPECT_EQ(policy.env.pass, Strings({"A", "B"}));
  EXPECT_EQ(policy.env.set.at("C"), "1,2");
  EXPECT_EQ(policy.files.programs, Strings({"git", "sh", "/a,b"}));
  EXPECT_EQ(paths(policy.files.read_only), Strings({"/c,d"}));
}

TEST_F(Profile, TheAdvertisedHostIsSpeltAsThePublishedOne) {
  const policy::Policy policy = policy_of(
      {R"("network": {"publish": ["Bücher.test:0:80"], "advertiseHost": "Bücher.test"})"});
  EXPECT_EQ(policy.network.publish.at(0).address, "xn--bcher-kva.test");
  EXPECT_EQ(policy.network.advertise_host, "xn--bcher-kva.test");
}

TEST_F(Profile, PathsAreRelativeToTheWorkspaceAndKeepTheirLinks) {
  std::filesystem::create_symlink(root + "/data", root + "/work/sub/link");
  const policy::Policy policy = policy_of({R"("filesystem": {"directory": "sub",
      "ro": ["link/", "../x", "~", "~/.npm", "//a/./b/../c"], "exec": ["git", "./tool"]})"});
  EXPECT_EQ(policy.files.directory, root + "/work/sub");
  EXPECT_EQ(paths(policy.files.read_only),
            Strings({"work/sub/link", "work/x", "home", "home/.npm", "/a/c"}));
  EXPECT_EQ(policy.files.programs, Strings({"git", root + "/work/sub/tool"}));
}

TEST_F(Profile, APlantedLinkDoesNotMoveItsWorkspace) {
  std::filesystem::create_symlink(root + "/home", root + "/work/app");
  EXPECT_TRUE(says(refusal([&] { policy_of({R"("filesystem": {"directory": "app"})"}); }),
                   "a link leads from " + root + "/work/app"));
  std::filesystem::create_symlink("sub", root + "/work/near");
  EXPECT_EQ(policy_of({R"("filesystem": {"directory": "near"})"}).files.directory,
            root + "/work/sub");
}

TEST_F(Profile, NamesAreFoundInTheUsersThenTheSystemsThenTheShipped) {
  const auto hosts = [&] {
    return rules_of(policy_of({R"("extends": ["pypi"])"}), RuleKind::kAllow);
  };
  write("work/pypi", "{}");
  write("work/pypi.json", "{}");
  EXPECT_EQ(hosts(), Strings({"files.pythonhosted.org", "pypi.org"}));
  write("etc/profiles/pypi.json", R"({"network": {"allow": ["system.test"]}})");
  EXPECT_EQ(hosts(), Strings({"system.test"}));
  write("home/.config/cordon/profiles/pypi.json",
        R"({"extends": ["pypi"], "network": {"allow": ["user.test"]}})");
  EXPECT_EQ(hosts(), Strings({"system.test", "user.test"}));
}

TEST_F(Profile, ExtendsComesFirstAndAppliesASharedBaseOnce) {
  write("data/part/base.json", R"({"limits": {"pids": 1, "cpus": 1}})");
  write("data/left.json", R"({"extends": ["part/base.json"], "limits": {"pids": 2}})");
  write("data/part/right.json", R"({"extends": ["./base.json"], "limits": {"cpus": 3}})");
  const std::string top = write(
      "data/top.json", R"({"limits": {"cpus": 4}, "extends": ["left.json", "part/right.json"]})");
  const policy::Policy policy = resolve(load_profile(top, here), {}, here).policy;
  EXPECT_EQ(policy.limits.pids, 2);
  EXPECT_EQ(policy.limits.cpus, 4);
}

TEST_F(Profile, ACycleIsNamed) {
  const std::string a = write("a.json", R"({"extends": ["b.json"]})");
  write("b.json", R"({"extends": ["data/../a.json"]})");
  EXPECT_TRUE(says(refusal([&] { load_profile(a, here); }),
                   "b.json:1:14: extends[0]: a cycle: " + a + " extends"));
  write("etc/profiles/loop.json", R"({"extends": ["loop"]})");
  EXPECT_TRUE(says(refusal([&] { load_profile("loop", here); }), "a cycle"));
}

TEST_F(Profile, WhatHasNoEffectIsRefused) {
  const auto network = [](const std::string& members) { return R"("network": {)" + members + "}"; };
  const std::string none = network(R"("mode": "none")");
  const std::string host = network(R"("mode": "host")");
  const std::string open = network(R"("mode": "public")");
  const std::string allow = network(R"("allow": ["a.test"])");
  const std::string deny = network(R"("deny": ["a.test"])");
  const struct {
    const char* why;
    Strings profiles;
    bool refused;
  } cases[] = {
      {"nothing to allow without a network", {none, allow}, true},
      {"a later layer may switch the network off", {allow, deny, none}, false},
      {"the host's network has no filter", {host, deny}, true},
      {"a deny is never dropped silently", {deny, host}, true},
      {"an allow looks like a restriction, and isn't", {open, allow}, true},
      {"a later layer may open the network", {allow, open}, false},
      {"a deny narrows the public network", {open, deny}, false},
      {"shipped profiles combine in any order",
       {R"("extends": ["agent", "npm", "browser"])"},
       false},
      {"no gateway, no proxy", {none, network(R"("proxyEnv": true)")}, true},
      {"a way in needs no gateway", {none, network(R"("publish": ["80:80"])")}, false},
      {"the host's ports need no way in", {host, network(R"("publish": ["80:80"])")}, true},
      {"no port to admit peers to", {network(R"("publishFrom": ["10.0.0.0/8"])")}, true},
      {"no port to advertise", {network(R"("advertiseHost": "a.test")")}, true},
      {"no proxy to resolve",
       {network(R"("upstream": "none", "upstreamResolves": ["a.test"])")},
       true},
  };
  for (const auto& c : cases) {
    EXPECT_TRUE(says(refusal([&] { policy_of(c.profiles); }),
                     c.refused ? "would have no effect" : "accepted"))
        << c.why;
  }
}

TEST_F(Profile, OnlyAShippedProfilesOwnLimitsAreBestEffort) {
  const std::string agent = R"("extends": ["agent"])";
  const policy::Limits mixed = policy_of({agent, R"("limits": {"memory": "1g"})"}).limits;
  EXPECT_FALSE(mixed.best_effort.memory);
  EXPECT_TRUE(mixed.best_effort.cpus);
  EXPECT_TRUE(mixed.best_effort.pids);
  EXPECT_FALSE(policy_of({agent, R"("limits": {"enforce": "require"})"}).limits.best_effort.cpus);
  EXPECT_TRUE(policy_of({R"("limits": {"enforce": "best-effort"})", R"("limits": {"pids": 9})"})
                  .limits.best_effort.pids);
}

TEST_F(Profile, EveryShippedProfileLoadsAndStartsAnywhere) {
  const Strings names = profile_names(here);
  EXPECT_EQ(names,
            Strings({"agent",      "browser", "cargo",      "claude",   "codex",   "composer",
                     "copilot",    "deno",    "dify-agent", "gemini",   "github",  "go",
                     "gradle",     "maven",   "npm",        "nuget",    "offline", "opencode",
                     "playwright", "pypi",    "rubygems",   "terraform"}));
  for (const std::string& name : names) {
    const policy::Policy policy = resolve(load_profile(name, here), {}, here).policy;
    EXPECT_EQ(policy.limits.best_effort.memory, policy.limits.memory.has_value()) << name;
    EXPECT_NE(policy.network.mode, NetworkMode::kHost) << name;
    for (const policy::PathGrant& grant : policy.files.read_only)
      EXPECT_TRUE(grant.optional) << name;
  }
}

TEST_F(Profile, APolicyPrintsAsAProfileThatMeansTheSame) {
  const auto printed = profile_json(policy_of({R"(
      "extends": ["dify-agent", "browser"], "user": 1234, "keepFds": [5], "seccomp": "strict",
      "network": {"allowLan": ["git.test:22"], "publish": ["8080:80"], "publishFrom": ["10.0.0.0/8"]},
      "filesystem": {"workspace": "discard", "hide": [".env"], "exec": ["git"]},
      "env": {"pass": ["A*"], "set": {"B": "1"}}, "limits": {"timeout": 90})"}));
  const Layers again = read_profile(JsonValue::parse(printed.dump(), "again.json"), here);
  EXPECT_EQ(profile_json(resolve(again, {}, here).policy), printed);
  EXPECT_EQ(printed["limits"]["memory"], "2g");
  EXPECT_EQ(printed["user"], "1234:1234");
}

TEST_F(Profile, PrintingRedactsCredentials) {
  const std::string printed = profile_json(policy_of({R"(
      "network": {"upstream": "http://bob:hunter2@x/y@proxy.test:3128"},
      "env": {"set": {"Npm_Token": "hunter2", "DB": "pg://u:hunter2@db/?k=hunter2", "MODE": "fast"}})"}))
                                  .dump();
  EXPECT_EQ(printed.find("hunter2"), std::string::npos) << printed;
  EXPECT_TRUE(says(printed, "http://REDACTED@proxy.test:3128"));
  EXPECT_TRUE(says(printed, "fast"));
}

}  // namespace
}  // namespace cordon::config
