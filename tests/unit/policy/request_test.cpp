// Rules for methods, paths and pushes, and the placeholders of secrets.

#include "cordon/policy/placeholder.hpp"
#include "network_support.hpp"

namespace cordon::policy {
namespace {

using enum Reason;
using Texts = std::vector<std::string>;

/// "KEY@RULE" is a secret's rule, and any other an allow rule.
Judge judge_of(const Texts& texts) {
  NetworkPolicy network;
  for (const std::string& text : texts) {
    if (!text.starts_with("KEY@")) {
      network.rules.push_back(Rule::parse(text, RuleKind::kAllow));
      continue;
    }
    network.rules.push_back(Rule::parse_for_secret(text.substr(4), "KEY"));
    network.secrets = {{.name = "KEY"}};
  }
  return Judge(network);
}

Request https(std::string_view method, std::string_view target) { return {true, method, target}; }

TEST(Request, PassesOnlyIfOneRuleCoversAllOfIt) {
  const char* get = "GET https://a.test/docs/";
  const char* fetch = "git+https://a.test/acme/app";
  const char* push = "git+https://a.test/acme/app#agent/*";
  const struct {
    const char* why;
    const char* rule;
    Request request;
    Reason want;
  } cases[] = {
      {"the rule's own case", get, https("GET", "/docs/a?b=/.."), kListed},
      {"GET includes HEAD", get, https("HEAD", "/docs/"), kListed},
      {"another method", get, https("POST", "/docs/a"), kMethodNotListed},
      {"a method has one spelling", get, https("get", "/docs/a"), kMethodNotListed},
      {"another path", get, https("GET", "/admin"), kPathNotListed},
      {"the root alone", "POST https://a.test/?", https("POST", "/"), kListed},
      {"with any query", "POST https://a.test/?", https("POST", "/?a=/b"), kListed},
      {"and nothing below it", "POST https://a.test/?", https("POST", "/a"), kPathNotListed},
      {"nor an encoded ?", "POST https://a.test/?", https("POST", "/%3f"), kPathNotListed},
      {"nor over plain HTTP", "http://a.test:443/?", {false, "GET", "/a"}, kPathNotListed},
      {"a way up", get, https("GET", "/docs/%2e%2e/admin"), kPathNotListed},
      {"npm's scoped names", get, https("GET", "/docs/@scope%2fname"), kListed},
      {"a way up behind a slash", get, https("GET", "/docs/a%2f..%2f..%2fx"), kPathNotListed},
      {"inside only once decoded", get, https("GET", "/docs%2fa"), kPathNotListed},
      {"an absolute path once decoded", get, https("GET", "/docs/%2fetc"), kPathNotListed},
      {"an escape in either case", "https://a.test/a%2Fb", https("PUT", "/a%2fb/c"), kListed},
      {"a bare http rule takes no %2f",
       "http://a.test:443/a/",
       {false, "GET", "/a/b%2fc"},
       kPathNotListed},
      {"without TLS", get, {false, "GET", "/docs/"}, kNotHttps},
      {"an override field", get, {true, "GET", "/docs/", {"delete"}}, kMethodNotListed},
      {"a harmless override", get, {true, "GET", "/docs/", {"HEAD"}}, kListed},
      {"an override in the query", get, https("GET", "/docs/?a=1&%5Fmethod=put"), kMethodNotListed},
      {"PHP's spelling of it", get, https("GET", "/docs/?.method=PUT"), kMethodNotListed},
      {"Google's", get, https("GET", "/docs/?$httpMethod=PUT"), kMethodNotListed},
      {"a parameter that is no override", get, https("GET", "/docs/?method=list"), kListed},
      {"a WebSocket uploads", get, {true, "GET", "/docs/", {}, true}, kMethodNotListed},
      {"TRACE echoes", "https://a.test/a", https("TRACE", "/a"), kMethodNotListed},
      {"a clone", fetch, https("GET", "/acme/app.git/info/refs?service=git-upload-pack"), kListed},
      {"its second half", fetch, https("POST", "/acme/app/git-upload-pack"), kListed},
      {"an LFS download", fetch, https("GET", "/acme/app.git/info/lfs/objects/ab"), kListed},
      {"an LFS upload", fetch, https("PUT", "/acme/app.git/info/lfs/objects/ab"), kBranchNotListed},
      {"a push", fetch, https("POST", "/acme/app/git-receive-pack"), kBranchNotListed},
      {"a push that is listed", push, https("POST", "/acme/app/git-receive-pack"), kListed},
      {"a longer name", push, https("POST", "/acme/app2/git-upload-pack"), kPathNotListed},
      {"a repository below it", push, https("POST", "/acme/app/x/git-upload-pack"), kPathNotListed},
      {"the forge's pages", push, https("POST", "/acme/app/settings"), kPathNotListed},
      {"a push in disguise", push, https("POST", "/acme/app/git-receive-pack?/git-upload-pack"),
       kPathNotListed},
      {"two services", fetch,
       https("GET", "/acme/app/info/refs?service=git-upload-pack&service=git-receive-pack"),
       kPathNotListed},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(judge_of({c.rule}).decide_request(to("a.test:443"), c.request).reason, c.want)
        << c.why;
  }
}

TEST(Request, OnlyAHostWithASecretOrANarrowRuleIsInspected) {
  const Judge judge = judge_of({"KEY@a.test", "a.test:*", "https://b.test/a/", "https://c.test/",
                                "https://d.test/a/", "d.test", "GET http://e.test/"});
  for (const char* host : {"a.test:443", "b.test:443"})
    EXPECT_TRUE(judge.decide(to(host)).inspected);
  for (const char* host : {"a.test:22", "a.test:80", "c.test:443", "d.test:443", "e.test:80"}) {
    EXPECT_TRUE(judge.decide(to(host)).allowed() && !judge.decide(to(host)).inspected) << host;
  }
}

TEST(Request, AWiderRuleDoesNotWidenASecret) {
  const Judge judge = judge_of({"KEY@GET https://a.test/api/", "KEY@b.test", "a.test", "b.test"});
  const auto swaps = [&](const char* host, const Request& request) {
    const RequestDecision decision = judge.decide_request(to(host), request);
    EXPECT_TRUE(decision.allowed());
    return decision.secrets.size();
  };
  EXPECT_EQ(swaps("a.test:443", https("GET", "/api/a")), 1U);
  EXPECT_EQ(swaps("a.test:443", https("POST", "/api/a")), 0U);
  EXPECT_EQ(swaps("a.test:443", https("GET", "/other")), 0U);
  EXPECT_EQ(swaps("b.test:443", https("POST", "/")), 1U);
  EXPECT_EQ(swaps("b.test:443", {false, "GET", "/"}), 0U);
  EXPECT_EQ(swaps("b.test:80", {false, "GET", "/"}), 0U);
}

TEST(Request, APushReachesOnlyTheBranchesThatAreListed) {
  const Request push = https("POST", "/app.git/git-receive-pack");
  const Judge judge =
      judge_of({"KEY@git+https://a.test/app#agent/*", "KEY@git+https://a.test/app#v*.x", "a.test"});
  const RequestDecision decision = judge.decide_request(to("a.test:443"), push);
  for (const char* ref : {"refs/heads/agent/a", "refs/heads/agent/a/b", "refs/heads/v1.x"}) {
    EXPECT_TRUE(decision.may_push(ref, false)) << ref;
    EXPECT_FALSE(decision.may_push(ref, true)) << ref;
  }
  for (const char* ref : {"refs/heads/main", "refs/heads/agent", "refs/tags/agent/a", "agent/a",
                          "refs/heads/agent/../main", "refs/heads/v1.x2"}) {
    EXPECT_FALSE(decision.may_push(ref, false)) << ref;
  }
  EXPECT_TRUE(mentions(describe(to("a.test:443"), push, decision, "refs/heads/main"),
                       "allow it with --secret 'KEY@git+https://a.test/app#main'"));
}

TEST(Request, TheSuggestedRuleAllowsIt) {
  for (const Request& request :
       {https("POST", "/v1/a?b"), https("DELETE", "/a/b c'/d"), https("GET", "/a/../b"),
        https("GET", "/"), Request{true, "GET", "/ws", {}, true}, https("GET", "/a//b"),
        https("POST", "/a/b.git/git-receive-pack"), https("POST", "/a//git-upload-pack"),
        https("POST", "/a.git.git/git-upload-pack")}) {
    const std::optional<Rule> rule = rule_for(to("a.test:443"), request);
    ASSERT_TRUE(rule) << request.target;
    EXPECT_TRUE(judge_of({rule->text()}).decide_request(to("a.test:443"), request).allowed())
        << rule->text();
  }
}

TEST(Placeholder, TellsOnlyTheLengthAndAnIssuersPrefix) {
  const std::string first = placeholder_for("ghp_ZZZZZZZZZZZZZZZZ", "KEY", "seed");
  EXPECT_EQ(first.size(), 20U);
  EXPECT_EQ(first.find_first_not_of("0123456789abcdef", 4), std::string::npos);
  EXPECT_TRUE(first.starts_with("ghp_"));
  EXPECT_EQ(placeholder_for("ghp_YYYYYYYYYYYYYYYY", "KEY", "seed"), first);
  EXPECT_NE(placeholder_for("ghp_ZZZZZZZZZZZZZZZZ", "OTHER", "seed"), first);
  EXPECT_NE(placeholder_for("ghp_ZZZZZZZZZZZZZZZZ", "KEY", "other"), first);
  EXPECT_TRUE(placeholder_for("sk-ant-api03-ZZZZZZZZZZ", "K", "s").starts_with("sk-ant-api03-"));
  EXPECT_EQ(placeholder_for("my-long-password", "K", "s"),
            placeholder_for("0123456789ABCDEF", "K", "s"));
  for (const char digit : std::string("0123456789abcdef")) {
    EXPECT_NE(placeholder_for({&digit, 1}, "KEY", "seed"), std::string(1, digit));
  }
}

}  // namespace
}  // namespace cordon::policy
