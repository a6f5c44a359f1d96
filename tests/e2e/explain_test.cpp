#include <nlohmann/json.hpp>
#include <random>

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

using Explain = Lab;
using nlohmann::json;

TEST_F(Explain, NamesTheDecidingRuleAndSendsNothing) {
  write_file("p.json", "{\"network\": {\n\"allow\": [\"*.a.test\"],\n\"deny\": [\"x.a.test\"]}}");
  const Result allowed = cordon({"explain", "--profile", "p.json", "https://W.a.test/page"});
  EXPECT_EQ(allowed.status, 0) << allowed;
  EXPECT_CONTAINS(allowed.out,
                  "w.a.test:443: allowed (listed) by network.allow *.a.test (p.json:2)");

  const Result mixed =
      cordon({"explain", "--profile", "p.json", "w.a.test", "x.a.test:80", "b.test:22"});
  EXPECT_EQ(mixed.status, 1) << mixed;
  EXPECT_CONTAINS(mixed.out,
                  "x.a.test:80: denied (denied-by-rule) by network.deny x.a.test (p.json:3)");
  EXPECT_CONTAINS(mixed.out, "b.test:22: denied (not-listed); allow it with --allow b.test:22");
  EXPECT_TRUE(queries().empty());
  EXPECT_TRUE(arrivals().empty());
}

TEST_F(Explain, HoldsAnAddressToTheGuard) {
  const auto reason_at = [&](const std::string& address) {
    const Result result = cordon(
        {"explain", "--json", "-a", "bücher.test", "--resolves-to", address, "BÜCHER.test:443"});
    return json::parse(result.out).at("targets").at(0).at("reason");
  };
  EXPECT_EQ(reason_at(kPublic), "listed");
  EXPECT_EQ(reason_at(kPrivate), "private-address");
  EXPECT_EQ(reason_at(kHostPublic), "private-address");
  EXPECT_EQ(reason_at("fe80::1"), "forbidden-address");
}

TEST_F(Explain, JudgesAUrlsPath) {
  const Args explain = {"explain", "--allow-private", "http://api:5001/files/"};
  EXPECT_CONTAINS(cordon(explain + Args{"api:5001"}).out, "only plain HTTP under /files/");
  EXPECT_EQ(cordon(explain + Args{"http://api:5001/files/a"}).status, 0);
  EXPECT_EQ(cordon(explain + Args{"http://api:5001/files/../admin"}).status, 1);
  EXPECT_EQ(cordon(explain + Args{"https://api:5001/files/a"}).status, 1);
}

TEST_F(Explain, ShowsTheMergedPolicyWithoutItsSecrets) {
  const Args explain = {"explain",
                        "--profile",
                        "npm",
                        "--deny",
                        "b.test",
                        "--upstream",
                        "http://me:hunter2@proxy.test:3128"};
  const Result text = cordon(explain);
  EXPECT_EQ(text.status, 0) << text;
  EXPECT_CONTAINS(text.out, "(profile npm)");
  EXPECT_CONTAINS(text.out, "b.test  (--deny)");
  const Result data = cordon(explain + Args{"--json"});
  EXPECT_EQ(json::parse(data.out).at("network").at("deny"), json::array({"b.test"}));
  EXPECT_LACKS(text.out + data.out, "hunter2");
}

TEST_F(Explain, DoesNotRepeatAKeyThatStandsInAPathsPlace) {
  const auto with_file = [&](const Args& command, const std::string& file) {
    return cordon(Args{command.front(), "--secret", "K@a.test", "--secret-file", "K=" + file} +
                  Args(command.begin() + 1, command.end()));
  };
  for (const char* key : {"ghp_hunter2", "ab/hunter2==", "/ab+hunter2/c"}) {
    for (const Args& command : {Args{"explain"}, Args{"explain", "--json"}, Args{"run", "true"}}) {
      const Result result = with_file(command, key);
      EXPECT_EQ(result.status, 125) << result;
      EXPECT_LACKS(result.out + result.err, "hunter2");
      EXPECT_CONTAINS(result.err, "no file at the PATH given for K");
    }
  }
  write_file("key", "");
  for (const std::string file : {"key", "./later", "~/later", "/run/secrets/later"})
    EXPECT_CONTAINS(with_file({"explain"}, file).out, file.substr(file.rfind('/') + 1));
}

TEST_F(Explain, ItsJsonIsAProfileWithTheSameAddresses) {
  const std::string look_up = " -- getent ahostsv4 a.test";
  for (const std::string flags :
       {" -a a.test -a a.test", " -a a.test --synthetic-range 198.18.0.0/15"}) {
    write_file("saved.json", must("cordon explain --json" + flags));
    EXPECT_EQ(must("cordon run --profile saved.json" + look_up),
              must("cordon run" + flags + look_up));
    EXPECT_EQ(must("grep -c a.test saved.json"), "1\n");
  }
}

TEST_F(Explain, DoubtsAMistypedMethod) {
  EXPECT_CONTAINS(cordon({"explain", "--allow", "TRACE https://a.test/"}).err, "has no effect");
  const Result plain =
      cordon({"explain", "--allow", "TRACE http://a.test/", "TRACE", "http://a.test/"});
  EXPECT_EQ(plain.status, 0) << plain;
  EXPECT_EQ(plain.err, "");
  const std::string doubt = "GTE in --allow 'GTE|POST https://a.test/' is no usual method";
  const Result result = cordon({"explain", "--allow", "GTE|POST https://a.test/", "a.test"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_CONTAINS(result.err, doubt);
  EXPECT_EQ(cordon({"explain", "--allow", "get|PROPFIND https://a.test/", "a.test"}).err, "");
  EXPECT_EQ(must("cordon start work --allow 'GET https://a.test/' 2>&1"), "");
  EXPECT_CONTAINS(cordon({"allow", "work", "GTE|POST https://a.test/"}).err, doubt);
}

TEST_F(Explain, AMistakeIsNotAVerdict) {
  for (const Args& words :
       {Args{"a.test:0"}, Args{"0x7f.1:80"}, Args{"--resolves-to", "b.test", "a.test"},
        Args{"--resolves-to", "11.0.0.1"}, Args{"--allow", "10.0.0.5", "a.test"}}) {
    const Result result = cordon(Args{"explain"} + words);
    EXPECT_EQ(result.status, 125) << result;
    EXPECT_EQ(result.out, "");
  }
}

class EntryPaths : public EachCaller {
 protected:
  struct Target {
    std::string authority;
    std::string address;
  };

  /// For each target a line, with a 1 for each of the four ways that reached it.
  std::vector<std::string> try_every_way(const Args& flags) {
    std::string urls;
    for (const Target& target : targets_) urls += " http://" + target.authority + "/";
    const std::string script = "set -f; for url in" + urls + R"(; do
      for way in "--noproxy *" "-p -x $HTTP_PROXY" "-x $HTTP_PROXY" "-x $ALL_PROXY"; do
        if curl -gsf -o /dev/null $way "$url"; then printf 1; else printf 0; fi
      done; echo; done)";
    return lines_of(sandboxed(flags + Args{"--proxy-env"}, script).out);
  }

  const std::vector<Target> targets_ = {{"a.test:80", kPublic},
                                        {"W.a.test.:8080", kPublic},
                                        {"other.test:80", kPublicOther},
                                        {"private.test:80", kPrivate},
                                        {kPublicOther + ":8080", kPublicOther},
                                        {kPrivate + ":80", kPrivate},
                                        {"[" + kPublic6 + "]:80", kPublic6}};
};

LAB_FOR_EACH_CALLER(EntryPaths);

TEST_P(EntryPaths, GiveTheVerdictOfExplain) {
  const std::vector<Args> choices = {{"--allow", "a.test"},
                                     {"--allow", "*.test:*"},
                                     {"--allow", "11.0.0.0/8:8080"},
                                     {"--allow", "[2a00:1ab::/32]"},
                                     {"--allow-private", "private.test"},
                                     {"--allow-private", "10.9.0.0/16:80"},
                                     {"--deny", "*.a.test"},
                                     {"--deny", kPublicOther},
                                     {"--deny", "*:8080"}};
  std::mt19937 dice(8);
  std::map<int, int> verdicts;
  for (int round = 0; round < 4; ++round) {
    const bool is_public = round == 0;
    Args flags = {"--net", is_public ? "public" : "allowlist"};
    for (const Args& choice : choices) {
      if (dice() % 2 == 0 && !(is_public && choice[0] == "--allow")) flags = flags + choice;
    }
    clear_logs();
    const std::vector<std::string> reached = try_every_way(flags);
    ASSERT_EQ(reached.size(), targets_.size());
    std::size_t connections = 0;
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      const Result explained = cordon(Args{"explain", "--resolves-to", targets_[i].address} +
                                      flags + Args{targets_[i].authority});
      EXPECT_EQ(reached[i], explained.status == 0 ? "1111" : "0000")
          << testing::PrintToString(flags) << explained;
      ++verdicts[explained.status];
      if (explained.status == 0) connections += 4;
    }
    EXPECT_EQ(arrivals().size(), connections);
  }
  EXPECT_GT(verdicts[0], 5);
  EXPECT_GT(verdicts[1], 5);
}

}  // namespace
}  // namespace cordon::lab
