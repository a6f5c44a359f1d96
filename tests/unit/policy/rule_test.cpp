#include "cordon/policy/limits.hpp"
#include "network_support.hpp"

namespace cordon::policy {
namespace {

using enum RuleKind;
using namespace std::string_literals;
using namespace std::chrono_literals;

TEST(Host, HasOneSpelling) {
  const std::pair<const char*, const char*> cases[] = {
      {"Example.COM.", "example.com"},
      {"_dmarc.a_b.test", "_dmarc.a_b.test"},
      {"3com.test", "3com.test"},
      {"1.2.3.4.test", "1.2.3.4.test"},
      {"[2001:DB8:0:0::0001]", "2001:db8::1"},
      {"::ffff:10.0.0.1", "10.0.0.1"},
      {"[::FFFF:a00:1]", "10.0.0.1"},
  };
  for (const auto& [written, canonical] : cases) {
    EXPECT_EQ(host_text(parse_host(written).value()), canonical);
  }
}

TEST(Host, RefusesWhatAResolverOrServerWouldReadDifferently) {
  const std::string cases[] = {"",
                               ".",
                               "a..test",
                               ".a.test",
                               "a.test..",
                               "[a.test]",
                               "[10.0.0.1]",
                               "a.test\0.b.test"s,
                               "10.0.0.1\0"s,
                               "a.test\r\n",
                               "a b.test",
                               "a.test%2e",
                               "a@b.test",
                               "a.test/",
                               "a\\.test",
                               "bücher.test",
                               "-rf",
                               "0x7f.1",
                               "0X7F000001",
                               "2130706433",
                               "017700000001",
                               "127.1",
                               "010.0.0.1",
                               "127.0.0.1.",
                               "1.2.3.4.5",
                               "fe80::1%eth0",
                               "[::1",
                               std::string(64, 'a') + ".test",
                               std::string(254, 'a')};
  for (const std::string& text : cases) EXPECT_FALSE(parse_host(text)) << text;
}

TEST(Destination, NeedsAPortUnlessThereIsADefault) {
  EXPECT_EQ(to("[2001:db8::1]:443").text(), "[2001:db8::1]:443");
  EXPECT_EQ(Destination::parse("A.test", 80), to("a.test:80"));
  EXPECT_EQ(Destination::parse("[::1]", 80), to("[::1]:80"));
  EXPECT_FALSE(Destination::parse("a.test"));
  for (const char* text :
       {"a.test:", "a.test:0", "a.test:65536", "a.test:+80", "a.test:80:80", "::1"}) {
    EXPECT_FALSE(Destination::parse(text, 80)) << text;
  }
}

TEST(Rule, SpellingMakesNoDifference) {
  const struct {
    RuleKind kind;
    const char* written;
    const char* canonical;
  } cases[] = {
      {kAllow, " Example.COM.\r\n", "example.com"},
      {kAllow, "*.Example.com:8000-8100", "*.example.com:8000-8100"},
      {kAllow, "example.com:1-65535", "example.com:*"},
      {kAllow, "HTTPS://example.com/", "example.com:443"},
      {kAllow, "http://example.com", "example.com:80"},
      {kAllow, "https://example.com:8443", "example.com:8443"},
      {kAllow, "*.BÜCHER.test", "*.xn--bcher-kva.test"},
      {kAllow, "bu\u0308cher\u3002test:22", "xn--bcher-kva.test:22"},
      {kAllow, "faß.test", "xn--fa-hia.test"},
      {kAllow, "2A00:0:0::1", "[2a00::1]"},
      {kAllow, "[2a00::]/32:443", "[2a00::/32]:443"},
      {kAllow, "2a00::/32:443", "[2a00::/32]:443"},
      {kAllowPrivate, "[::ffff:10.0.0.0/104]:5432", "10.0.0.0/8:5432"},
      {kAllowPrivate, "http://API:5001/Files/", "http://api:5001/Files/"},
      {kDeny, "https://example.com/", "example.com"},
      {kDeny, "*:25", "*:25"},
      {kAllow, "HTTPS://A.test:443/Api/", "https://a.test/Api/"},
      {kAllow, "post | get|GET  https://a.test:8443", "GET|POST https://a.test:8443/"},
      {kAllow, "GET http://a.test", "GET http://a.test:80/"},
      {kAllow, "git+https://a.test/acme/app.git/#refs/heads/a/*",
       "git+https://a.test/acme/app#a/*"},
  };
  for (const auto& c : cases) EXPECT_EQ(Rule::parse(c.written, c.kind).text(), c.canonical);
  EXPECT_EQ(Rule::parse_list("a.test, b.test,", kAllow).size(), 2U);
}

TEST(Rule, ARefusalNamesTheValueAndTheMend) {
  const struct {
    RuleKind kind;
    const char* written;
    const char* mend;
  } cases[] = {
      {kAllow, "", "names no host"},
      {kAllow, "*", "--net public"},
      {kAllow, "10.0.0.5", "--allow-private 10.0.0.5"},
      {kAllow, "[::ffff:192.168.0.0/112]", "--allow-private 192.168.0.0/16"},
      {kAllow, "localhost:5432", "--allow-private localhost:5432"},
      {kAllowLan, "127.0.0.1:80", "--allow-private 127.0.0.1:80"},
      {kAllowPrivate, "localhost", "needs a port"},
      {kAllowPrivate, "app.localhost:*", "needs a port"},
      {kAllowPrivate, "127.0.0.0/8:80", "localhost:PORT"},
      {kAllowPrivate, "[fe80::1]:80", "no rule opens"},
      {kAllowPrivate, "0.0.0.0:80", "no rule opens"},
      {kAllowPrivate, "10.0.0.5/8", "write 10.0.0.0/8"},
      {kAllow, "11.0.0.0/33", "longer than the address"},
      {kAllow, ".example.com", "*.example.com"},
      {kAllow, "api-*.example.com", "whole leading labels"},
      {kAllow, "a.test b.test", "commas"},
      {kAllow, "443", "HOST:443"},
      {kAllow, "0x7f.1", "neither a host name nor an address"},
      {kAllow, "[a.test]", "without brackets"},
      {kDeny, "2a00::1:443", "[2a00::1]:443 or [2a00::1:443]"},
      {kAllow, "a.test:0", "1 to 65535"},
      {kAllow, "a.test:90-80", "1 to 65535"},
      {kAllow, "a.test:https", "1 to 65535"},
      {kAllow, "a.test/files/", "https://HOST/PATH/"},
      {kAllow, "ssh://a.test", "HOST:PORT"},
      {kAllow, "GET a.test", "a method needs its scheme"},
      {kAllow, "GET POST https://a.test/", "'GET|POST https://HOST/'"},
      {kAllow, "CONNECT https://a.test/", "write methods as in"},
      {kDeny, "POST https://a.test/", "a method can't be denied"},
      {kAllow, "https://a.test/app#main", "write git+https://HOST/REPO#BRANCH"},
      {kAllow, "git+https://a.test/", "name one repository"},
      {kAllow, "git+https://a.test/acme/*", "name one repository"},
      {kAllow, "git+https://a.test/app#", "after # comes a branch"},
      {kAllow, "git+https://a.test/app#refs/tags/*", "only branches"},
      {kAllow, "GET git+https://a.test/app", "takes no method"},
      {kDeny, "http://a.test/admin/", "a path can't be denied"},
      {kAllow, "http://a.test/files/*", "leave out the *"},
      {kAllow, "http://a.test/a/../b/", "dot segment"},
      {kAllow, "http://a.test/?q=1", "no query"},
      {kAllow, "a\xff.test", "xn--"},
      {kUpstreamResolves, "11.0.0.1", "name a host"},
  };
  for (const auto& c : cases) {
    const std::string said = refusal_of([&] { Rule::parse_list(c.written, c.kind, "ci.json:3"); });
    EXPECT_TRUE(mentions(said, '"' + std::string(c.written) + "\" in ci.json:3")) << said;
    EXPECT_TRUE(mentions(said, c.mend)) << said;
  }
}

TEST(Rule, APastedPasswordIsNotRepeated) {
  for (const char* url : {"https://me:hunter2@a.test/", "https://me:hunter2/x@a.test/",
                          "https://a.test/v1?key=hunter2"}) {
    const std::string said = refusal_of([&] { Rule::parse(url, kAllow); });
    EXPECT_TRUE(mentions(said, "a.test") && !mentions(said, "hunter2")) << said;
  }
  EXPECT_EQ(Rule::parse("https://a.test:8443/@scope/", kAllow).path, "/@scope/");
}

TEST(Rule, CoversOnlyWhatItWouldAllow) {
  const struct {
    const char* outer;
    const char* inner;
    bool covers;
  } cases[] = {
      {"a.test", "a.test:443", true},
      {"a.test:443", "a.test", false},
      {"*.a.test", "*.b.a.test", true},
      {"*.a.test", "a.test", false},
      {"*.a.test", "ba.test", false},
      {"10.0.0.0/8:*", "10.1.0.0/16:22", true},
      {"10.0.0.0/16", "10.0.0.0/8", false},
      {"[::/0]", "10.0.0.1", false},
      {"0.0.0.0/0:*", "127.0.0.1:22", false},
      {"localhost:22", "[::1]:22", true},
      {"127.0.0.1:22", "localhost:22", false},
      {"api", "http://api/files/", true},
      {"http://api/files/", "api:80", false},
      {"http://api/files", "http://api/files/a/", true},
      {"http://api/files", "http://api/filesystem", false},
      {"https://api/", "GET https://api/a", true},
      {"https://api/a", "http://api:443/a", false},
      {"GET https://api/", "GET https://api/?", true},
      {"https://api/?", "GET https://api/?", true},
      {"GET https://api/?", "GET https://api/", false},
      {"GET https://api/?", "GET https://api/a", false},
      {"https://api/a", "https://api/?", false},
      {"GET https://api/", "HEAD https://api/a", true},
      {"GET https://api/", "https://api/a", false},
      {"GET https://api/", "git+https://api/a/b", false},
      {"https://api/a/", "git+https://api/a/b#*", true},
      {"https://api/a/b", "git+https://api/a/b", false},
      {"git+https://api/a#x/*", "git+https://api/a", true},
      {"git+https://api/a#x/*", "git+https://api/a#x/y-*", true},
      {"git+https://api/a#x/*", "git+https://api/a#*", false},
      {"git+https://api/a", "git+https://api/a#x", false},
      {"git+https://api/a#*", "GET https://api/a/", false},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(Rule::parse(c.outer, kAllowPrivate).covers(Rule::parse(c.inner, kAllowPrivate)),
              c.covers)
        << c.outer << " over " << c.inner;
  }
}

TEST(RequestPath, StaysUnderItsPrefixHoweverItIsRead) {
  const std::string prefixes[] = {"/files/", "/health"};
  for (const char* target :
       {"/files/", "/files/a.b/..c", "/files/a%20b%C3%BC?next=../%2f", "/files/100%25.txt",
        "/files//a;v=1", "/health", "/health/x", "/health?x"}) {
    EXPECT_TRUE(path_allowed(prefixes, target)) << target;
  }
  for (const char* target : {"",
                             "*",
                             "/",
                             "/files",
                             "/Files/",
                             "//files/",
                             "/healthy",
                             "/health;x",
                             "/admin?/files/",
                             "http://api/files/",
                             "/files/..",
                             "/files/../a",
                             "/files/./a",
                             "/files/%2e%2E/a",
                             "/files/.%252e/a",
                             "/files/%%32%65%%32%65/a",
                             "/files/..%2fa",
                             "/files/a%2Fb",
                             "/files/..\\a",
                             "/files/..%5ca",
                             "/files/..;x/a",
                             "/files/..%20/a",
                             "/files/..%3f",
                             "/files/..%00/a",
                             "/files/.%09./a",
                             "/files/%c0%ae%c0%ae/a",
                             "/files/%u002e%u002e/a",
                             "/files/%ef%bc%8e%ef%bc%8e/a",
                             "/files/a#/../../b",
                             "/files/%25252525252e"}) {
    EXPECT_FALSE(path_allowed(prefixes, target)) << target;
  }
}

TEST(Publication, NeverBindsAWildcardByItself) {
  const std::pair<const char*, const char*> cases[] = {
      {"80", "127.0.0.1:80:80"},        {"8080:80", "127.0.0.1:8080:80"},
      {"0.0.0.0:0:80", "0.0.0.0:0:80"}, {"::1:8080:80", "[::1]:8080:80"},
      {"[::]:1:2", "[::]:1:2"},         {"FE80::1%eth0:1:2", "[fe80::1%eth0]:1:2"},
      {"Box.test:1:2", "box.test:1:2"},
  };
  for (const auto& [written, canonical] : cases)
    EXPECT_EQ(Publication::parse(written).text(), canonical);
  for (const char* text :
       {"0", ":80", ":8080:80", "*:8080:80", "0:8080:80", "80:0", "70000:80", "1:80/udp"}) {
    EXPECT_TRUE(mentions(refusal_of([&] { Publication::parse(text); }), text)) << text;
  }
}

TEST(Limits, TakeDockersSpellings) {
  EXPECT_EQ(parse_size("2g"), 2ULL << 30);
  EXPECT_EQ(parse_size("512MiB"), 512ULL << 20);
  EXPECT_EQ(parse_size(" 1.5 GB"), 1536ULL << 20);
  EXPECT_EQ(parse_size("1048576"), 1U << 20);
  EXPECT_THROW(parse_size("1023k"), Invalid);
  EXPECT_EQ(parse_size("None"), 0U);
  EXPECT_EQ(parse_cpus("1.5"), 1.5);
  EXPECT_EQ(parse_pids("512"), 512U);
  EXPECT_EQ(parse_duration("90"), 90s);
  EXPECT_EQ(parse_duration("0.25"), 250ms);
  EXPECT_EQ(parse_duration("1h 30m500ms"), 90min + 500ms);
  EXPECT_EQ(size_text(1536ULL << 20), "1536m");
  EXPECT_EQ(cpus_text(1.5), "1.5");
  EXPECT_EQ(duration_text(600s), "10m");
}

TEST(Limits, NoMistakeLiftsOne) {
  for (const char* text : {"", "-1", "1,5", "1e3", "nan", "inf", "0x10", "2x", "1..2", "0.0001",
                           "99999999999999999999999"}) {
    EXPECT_THROW(parse_size(text), Invalid) << text;
    EXPECT_THROW(parse_cpus(text), Invalid) << text;
    EXPECT_THROW(parse_pids(text), Invalid) << text;
    EXPECT_THROW(parse_duration(text), Invalid) << text;
  }
  EXPECT_THROW(parse_duration("1m30"), Invalid);
}

}  // namespace
}  // namespace cordon::policy
