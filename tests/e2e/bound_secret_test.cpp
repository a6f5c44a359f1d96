// Secrets from the flag to the request: what the command sees of them, and wherever policy goes.

#include "job_fixture.hpp"
#include "named_fixture.hpp"

namespace cordon::lab {
namespace {

const std::string kValue = "ghp_RealValueOfTheKey0123456789";
const Args kBound = {"--secret", "KEY@a.test"};
const Options kWithKey = {.env = {{"KEY", kValue}}};
const std::string kUse = R"(curl -sS -H "Authorization: Bearer $KEY" )";
/// Prints every variable, argument and private file inside.
const std::string kSearch =
    "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null; grep -rhs '' ~ /run; :";

class BoundSecret : public WithJobs<EachCaller> {
 protected:
  /// The Authorization field of each request that arrived since the last call.
  Args credentials() {
    Args fields;
    for (Request request : requests()) fields.push_back(request.headers["authorization"]);
    clear_logs();
    return fields;
  }

  const Args real_ = {"Bearer " + kValue};
};
LAB_FOR_EACH_CALLER(BoundSecret);

TEST_P(BoundSecret, TheValueGoesOnlyWhereItsRuleSays) {
  const Result result =
      sandboxed(kBound + Args{"--allow", "a.test:80,a.test:8443,b.test"},
                "printf %s $KEY; " + kUse +
                    "https://a.test http://a.test https://a.test:8443 https://b.test >&2",
                kWithKey);
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out.size(), kValue.size());
  EXPECT_TRUE(result.out.starts_with("ghp_") && result.out != kValue);
  const std::string placeholder = "Bearer " + result.out;
  EXPECT_EQ(credentials(), (Args{real_[0], placeholder, placeholder, placeholder}));
}

TEST_P(BoundSecret, NoOtherWayBringsTheValueIn) {
  write_file(home() + "/.npmrc", "registry=https://a.test/\ntag=" + kValue + '\n');
  write_file("vars", "KEY=" + kValue + '\n');
  write_file("p.json", R"({"secrets": ["KEY@a.test"]})");
  const Options twice = {.env = {{"KEY", kValue}, {"URL", "https://me:" + kValue + "@a.test"}}};
  EXPECT_CONTAINS(sandboxed({"--env-all"}, kSearch, twice).out, "tag=" + kValue);
  for (const Args& way : {Args{"-e", "KEY"}, {"-e", "K*"}, {"--env-all"}, {"--env-file", "vars"}}) {
    const Result result = sandboxed(kBound + way, kUse + "https://a.test; " + kSearch, twice);
    EXPECT_LACKS(result.out + result.err, kValue);
    EXPECT_EQ(credentials(), real_) << result;
  }
  // The file is then the only source.
  const Result filed =
      sandboxed(kBound + Args{"--env-file", "vars"}, kUse + "https://a.test; cat vars");
  EXPECT_LACKS(filed.out, kValue);
  EXPECT_EQ(credentials(), real_) << filed;
  for (const char* mode : {"none", "host"}) {
    EXPECT_EQ(
        sandboxed({"--profile", "p.json", "--net", mode, "--env-all"}, "echo ${KEY-out}", kWithKey)
            .out,
        "out\n");
  }
}

TEST_P(BoundSecret, AValueThatTheCallersShellExpandedIsDisguisedToo) {
  const Result result = sandboxed(
      kBound + Args{"--report", "report.json", "--events", "events"},
      "curl -sS -H 'Authorization: Bearer " + kValue + "' https://a.test; " + kSearch, kWithKey);
  EXPECT_EQ(credentials(), real_) << result;
  EXPECT_LACKS(result.out + result.err + read_file("report.json") + read_file("events"), kValue);
}

TEST_P(BoundSecret, NoReportOrMessageRepeatsAValueInTheArguments) {
  write_file("key", kValue);
  write_file("vars", "KEY=" + kValue);
  write_file("p.json", R"({"secrets": ["KEY@a.test"]})");
  const Args file = kBound + Args{"--secret-file", "KEY=key"};
  const Args echo = {"--", "echo", kValue};
  const Args broken = Args{"--memory", "much"} + echo;
  const struct {
    Args arguments;
    Options options;
    const char* last_word;
  } cases[] = {
      {file + echo, {}, "$KEY"},
      {kBound + Args{"--env-file", "vars"} + echo, {}, "$KEY"},
      {Args{"--secret", "UNSET@a.test"} + file + echo, {}, "$KEY"},
      {kBound + Args{"--", kValue}, kWithKey, "$KEY"},
      {kBound + Args{"-e", kValue} + echo, kWithKey, "$KEY"},
      {kBound + Args{"--secret-file", "KEY=" + kValue} + echo, kWithKey, "..."},
      {Args{"--secret", "KEY@https://a.test/?key=" + kValue} + echo, kWithKey, "$KEY"},
      {kBound + broken, kWithKey, "$KEY"},
      {kBound + Args{"-e", "KEY=" + kValue} + broken, {}, "$KEY"},
      {Args{"--profile", "p.json"} + broken, kWithKey, "$KEY"},
      {file + broken, {}, "..."},
  };
  for (const auto& [arguments, options, last_word] : cases) {
    write_file("events", "");
    const Result result =
        cordon(Args{"run", "--report", "report.json", "--events", "events"} + arguments, options);
    const std::string report = read_file("report.json");
    EXPECT_LACKS(result.out + result.err + report + read_file("events"), kValue);
    EXPECT_EQ(Json::parse(report)["command"].back(), last_word) << result;
  }
}

TEST_P(BoundSecret, WhatWasCopiedAlongWithAKeyIsDropped) {
  for (const std::string& padded :
       {kValue + ' ', kValue + '\r', "\xe2\x80\x8b" + kValue + "\xc2\xa0"}) {
    const Result result =
        sandboxed(kBound, kUse + "https://a.test; echo " + kValue, {.env = {{"KEY", padded}}});
    EXPECT_EQ(credentials(), real_) << result;
    EXPECT_LACKS(result.out, kValue);
  }
}

TEST_P(BoundSecret, APlaceholderInAUrlIsPointedOut) {
  EXPECT_CONTAINS(sandboxed(kBound, "curl -sS https://a.test/?key=$KEY", kWithKey).err,
                  "got the placeholder of KEY, not its value: it stood in the URL");
  EXPECT_EQ(sandboxed(kBound, kUse + "https://a.test/?key=$KEY", kWithKey).err, "");
}

TEST_P(BoundSecret, AValueThatIsMissingOrWouldSplitARequestStopsTheLaunch) {
  write_file("nul", std::string("hunter2\0x", 9));
  write_file("vars", "KEY=hunter2\n");
  write_file("quoted", "\"hunter2\"\r\n");
  const std::pair<Result, const char*> cases[] = {
      {sandboxed(kBound, "echo ran"), "that variable is not set; export it"},
      {sandboxed(kBound, "echo ran", {.env = {{"KEY", ""}}}), "it is empty"},
      {sandboxed(kBound, "echo ran", {.env = {{"KEY", "hunter2\r\nA: b"}}}), "a line break"},
      {sandboxed(kBound + Args{"--secret-file", "KEY=nul"}, "echo ran"), "a NUL byte"},
      {sandboxed(kBound + Args{"--secret-file", "KEY=vars"}, "echo ran"), "with --env-file"},
      {sandboxed(kBound + Args{"--secret-file", "KEY=quoted"}, "echo ran"), "in quotes"},
      {sandboxed({"--secret", "ghp_hunter2AndMoreOfTheKey@a.test"}, "echo ran"), "without $"},
      {sandboxed({"--allow", "GET,POST https://a.test/"}, "echo ran"), "'GET|POST https"},
      {sandboxed({"--secret-file", "KEY=nul"}, "echo ran"), "add --secret KEY@HOST"},
  };
  for (const auto& [result, cause] : cases) {
    EXPECT_TRUE(result.status == 125 && result.out.empty()) << result;
    EXPECT_CONTAINS(result.err, cause);
    EXPECT_LACKS(result.err, "hunter2");
  }
}

TEST_P(BoundSecret, AFileIsHiddenAndNotReadThroughAPlantedLink) {
  write_file("key", "\xef\xbb\xbf" + kValue + "\r\n");
  const Result result =
      sandboxed(kBound + Args{"--secret-file", "KEY=key", "--secret-header", "KEY=X-Token"},
                "cat key; " + kUse + R"(-H "X-Token: $KEY" https://a.test)");
  EXPECT_EQ(result.out, "hello from a.test\n") << result;
  EXPECT_CONTAINS(result.err, "a new file in its place would not be");
  EXPECT_EQ(requests().at(0).headers.at("x-token"), kValue);
  EXPECT_NE(credentials(), real_);

  must("ln -s " + write_file(home() + "/other", kValue) + " link");
  EXPECT_CONTAINS(sandboxed(kBound + Args{"--secret-file", "KEY=link"}, ":").err,
                  "could have planted");
}

TEST_P(BoundSecret, APrivateHostNeedsItsOwnRuleToo) {
  const Args bound = {"--secret", "KEY@private.test"};
  const Result refused = sandboxed(bound, kUse + "https://private.test", kWithKey);
  EXPECT_CONTAINS(refused.err, "--allow-private private.test:443");
  EXPECT_TRUE(arrivals().empty());
  sandboxed(bound + Args{"--allow-private", "private.test"}, kUse + "https://private.test",
            kWithKey);
  EXPECT_EQ(credentials(), real_);

  const std::string local = "localhost:" + std::to_string(serve_host(0, http()));
  const Result plain = sandboxed({"--secret", "KEY@http://" + local, "--allow-private", local},
                                 kUse + local, kWithKey);
  EXPECT_EQ(credentials(), real_) << plain;
}

TEST_P(BoundSecret, APlaceholderLastsAsLongAsItsHome) {
  const auto placeholder = [&](const Args& flags, const std::string& value) {
    return sandboxed(kBound + flags, "echo $KEY", {.env = {{"KEY", value}}}).out;
  };
  const std::string kept = placeholder({"--home", "one"}, "first-value-0001");
  EXPECT_EQ(kept.size(), 17U);
  EXPECT_EQ(placeholder({"--home", "one"}, "other-value-0002"), kept);
  EXPECT_NE(placeholder({"--home", "two"}, "first-value-0001"), kept);
  EXPECT_NE(placeholder({}, kValue), placeholder({}, kValue));
}

TEST_P(BoundSecret, AJobsOtherStepsGetNeitherTheValueNorItsUse) {
  const Result result = job(steps(R"(
      {"run": "echo $KEY; curl -sS -H \"Authorization: Bearer $KEY\" https://a.test",
       "secrets": ["KEY@a.test"]},
      {"run": "echo ${KEY-withheld}; ! curl -s https://a.test", "policy": {"env": {"all": true}}})"),
                            {}, kWithKey);
  EXPECT_EQ(statuses(), "passed passed") << result;
  EXPECT_CONTAINS(result.out, "ghp_");
  EXPECT_CONTAINS(result.out, "withheld\n");
  EXPECT_LACKS(result.out + read_file("report.json"), kValue);
  EXPECT_EQ(credentials(), real_);
}

TEST_P(BoundSecret, AJobsOtherStepsCannotReadItsFileUnlessTheyNameIt) {
  write_file("key", kValue);
  const Result result = job(steps(R"(
      {"run": "test -e key && ! grep -q Real key"},
      {"run": "curl -sS -H \"Authorization: Bearer $KEY\" https://a.test",
       "secrets": [{"name": "KEY", "to": ["a.test"], "file": "key"}]},
      {"run": "grep -q Real key", "policy": {"filesystem": {"ro": ["key"]}}})"));
  EXPECT_EQ(statuses(), "passed passed passed") << result;
  EXPECT_EQ(credentials(), real_);
}

TEST_P(BoundSecret, AGitHubStepUsesItButMayNotHaveItPastedIn) {
  const auto step = [&](const std::string& script) {
    return cordon(Args{"github-step"} + kBound + Args{write_file(scratch() + "/script", script)},
                  kWithKey);
  };
  EXPECT_EQ(step(kUse + "https://a.test").status, 0);
  EXPECT_EQ(credentials(), real_);
  const Result pasted = step("echo " + kValue);
  EXPECT_EQ(pasted.status, 125);
  EXPECT_CONTAINS(pasted.out + pasted.err, "holds the value of the secret KEY");
}

TEST_P(BoundSecret, SrtsMaskedVariablesAndFilesAreSwapped) {
  write_file(home() + "/token", "value-in-the-file\n");
  write_file("srt.json", R"({"network": {"allowedDomains": ["a.test"], "tlsTerminate": {}},
      "credentials": {"envVars": [{"name": "KEY", "mode": "mask"}],
                      "files": [{"path": "~/token", "mode": "mask"}]}})");
  const std::string use = "echo $KEY; " + kUse + "https://a.test; ";
  const Result result =
      sandboxed({"--srt-settings", "srt.json"}, use + "KEY=$(cat ~/token); " + use, kWithKey);
  EXPECT_EQ(credentials(), (Args{real_[0], "Bearer value-in-the-file"})) << result;
  EXPECT_LACKS(result.out, kValue);
  EXPECT_LACKS(result.out, "value-in-the-file");
}

using NamedSecret = NamedLab;

TEST_F(NamedSecret, AFilesValueStaysOutOfTheListAndOfLaterCommands) {
  const std::string file = write_file(scratch() + "/key", kValue);
  start(kBound + Args{"--secret-file", "KEY=" + file, "--events", "events", "--", "sh", "-c",
                      "sleep 600", kValue});
  EXPECT_CONTAINS(cordon({"ps"}).out, "sleep 600 $KEY");
  const std::string rotated = "the-value-after-rotation";
  write_file(file, rotated);
  const Result result =
      exec("test $COPY = $KEY && test " + rotated + " = $KEY && " + kUse + "https://a.test",
           {"-e", "COPY=" + rotated});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(requests().at(0).headers.at("authorization"), "Bearer " + rotated);
  ASSERT_EQ(cordon({"stop", "work"}).status, 0);
  EXPECT_CONTAINS(read_file("events"), "test $KEY = $KEY");
}

using NarrowRules = Lab;

TEST_F(NarrowRules, ExplainJudgesMethodPathAndBranch) {
  const Args policy = {"explain", "--allow", "GET https://a.test/docs/", "--secret",
                       "KEY@git+https://g.test/app#agent/*"};
  const Result result =
      cordon(policy + Args{"https://a.test/docs/a", "POST", "https://a.test/docs/a", "a.test",
                           "git+https://g.test/app#agent/a", "git+https://g.test/app#main"});
  EXPECT_EQ(result.status, 1);
  for (const char* part :
       {"a.test:443: allowed (listed) by --allow GET https://a.test/docs/",
        "denied (method-not-listed)", "allow it with --allow 'POST https://a.test/docs/a'\n",
        "; only GET https://a.test/docs/; inspected\n", "; inspected, with the secret KEY\n",
        "allow it with --secret 'KEY@git+https://g.test/app#main'\n"}) {
    EXPECT_CONTAINS(result.out, part);
  }
  const auto json = nlohmann::json::parse(
      cordon(policy + Args{"--json", "POST https://g.test/app/git-upload-pack"}).out)["targets"][0];
  EXPECT_EQ(json["secrets"], nlohmann::json({"KEY"}));
  EXPECT_EQ(json["inspected"], true);
  EXPECT_CONTAINS(cordon(policy).out, "KEY@git+https://g.test/app#agent/*  (--secret)\n");
}

TEST_F(NarrowRules, LearnWritesPathsOnlyWhenAsked) {
  const Args work = {"--", "sh", "-ec",
                     "curl -fsS https://a.test/v1/items/7/x?q=1 'https://b.test/pkg/[1-9]';"
                     "curl -fsS -d x https://a.test/upload"};
  ASSERT_EQ(cordon(Args{"learn", "--out", "hosts.json"} + work).status, 0);
  EXPECT_LACKS(read_file("hosts.json"), "/");
  const Result learnt =
      cordon(Args{"learn", "--paths", "--out", "p.json", "--report", "report.json"} + work);
  EXPECT_EQ(nlohmann::json::parse(read_file("p.json"))["network"]["allow"],
            nlohmann::json({"GET https://a.test/v1/items/7", "GET https://b.test/pkg/",
                            "POST https://a.test/upload"}))
      << learnt;
  EXPECT_EQ(cordon(Args{"run", "--profile", "p.json"} + work).status, 0);
  EXPECT_CONTAINS(sandboxed({"--profile", "p.json"}, "curl -sS -d x https://b.test/pkg/1").out,
                  "method not listed");
}

TEST_F(NarrowRules, ARequestToTheRootIsLearntAsThatAlone) {
  must("cordon learn --paths --out p.json -- curl -sS -d x https://a.test/ https://a.test/v1");
  EXPECT_EQ(nlohmann::json::parse(read_file("p.json"))["network"]["allow"],
            nlohmann::json::array({"POST https://a.test/?", "POST https://a.test/v1"}));
  const Result result = sandboxed({"--profile", "p.json", "--allow", "http://b.test/?"}, R"(
      for at in https://a.test/?q https://a.test/admin http://b.test/ http://b.test/admin; do
        curl -so /dev/null -w '%{http_code} ' -d x $at; done)");
  EXPECT_EQ(result.out, "200 403 200 403 ") << result;
}

TEST_F(NarrowRules, GoReachesItsOwnBucketAlone) {
  set_address("storage.googleapis.com", kPublic);
  const Result result = sandboxed({"--profile", "go"}, R"(
      get() { curl -so /dev/null -w '%{http_code} ' "$@"; }; at=https://storage.googleapis.com
      get $at/proxy-golang-org-prod/a.zip?Expires=1; get $at/other/a; get -T /etc/passwd $at/proxy-golang-org-prod/a)");
  EXPECT_EQ(result.out, "200 403 403 ") << result;
  EXPECT_EQ(requests().size(), 1U);
}

}  // namespace
}  // namespace cordon::lab
