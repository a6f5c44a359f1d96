// The lab itself: a "blocked" verdict elsewhere means something only if these hold.

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

using TheLab = EachCaller;
LAB_FOR_EACH_CALLER(TheLab);

TEST_P(TheLab, StartsCommandsAsTheCallerWithNothingInherited) {
  EXPECT_EQ(must("id -u; pwd; ls -A . /tmp/."),
            std::to_string(uid()) + "\n" + workspace() + "\n.:\n\n/tmp/.:\n");
  EXPECT_EQ(lines_of(run({"env"}).out).size(), 7U);
  EXPECT_EQ(run({"ls", "/proc/self/fd"}).out, "0\n1\n2\n3\n");
  EXPECT_EQ(contains(must("grep CapEff /proc/self/status"), "0000000000000000"), uid() != 0);
  const std::string input(1 << 20, 'x');
  EXPECT_EQ(sh("cat >/dev/stdout", {.input = input}).out, input);
}

TEST_P(TheLab, ServesAndLogsHttpsOverBothFamilies) {
  EXPECT_EQ(must("curl -sS https://a.test/x http://v6.test/"),
            "hello from a.test\nhello from v6.test\n");
  EXPECT_EQ(server_names(), Args{"a.test"});
  EXPECT_TRUE(was_looked_up("a.test"));
  ASSERT_EQ(arrivals().size(), 2U);
  EXPECT_EQ(arrivals()[0].peer, kHostPublic);
  EXPECT_EQ(arrivals()[1].address, kPublic6);
  EXPECT_EQ(requests()[0].target, "/x");
}

TEST_P(TheLab, SilentAddressesNeverAnswer) {
  for (const std::string& address : {kSilent, "[" + kSilent6 + "]"}) {
    EXPECT_EQ(run({"curl", "-m", "0.2", "http://" + address}).status, 28) << address;
  }
}

TEST_P(TheLab, AnswersFollowTheScript) {
  set_dns("flip.test", {{{kPublic}}, {{kPrivate}, 10ms}, {.code = kNxDomain}});
  EXPECT_EQ(must("dig +short flip.test; dig +short flip.test; dig +tcp +short flip.test"),
            kPublic + "\n" + kPrivate + "\n");
}

TEST_P(TheLab, CanBeACompanyNetwork) {
  cut_direct_route();
  cut_outside_dns();
  EXPECT_FALSE(dial(kPublic, 80));
  EXPECT_FALSE(dial(kPublic6, 80));
  EXPECT_EQ(dial(kPrivate, kGreetingPort).read_some(), "hello\n");
  EXPECT_NE(sh("getent hosts a.test").status, 0);
  EXPECT_EQ(must("curl -sS a.test", {.side = Side::kFar}), "hello from a.test\n");
}

TEST_P(TheLab, EtcIsPrivateAndHasNoMountsUnlessAsked) {
  EXPECT_FALSE(exists("/etc/cordon"));
  write_etc("cordon/ceiling.json", "{}");
  EXPECT_EQ(must("cat /etc/cordon/ceiling.json"), "{}");
  bind_etc_like_docker();
  EXPECT_EQ(sh("mountpoint /etc/hosts").status, 0);
}

TEST_P(TheLab, SeesProcessesThatWereLeftBehind) {
  EXPECT_TRUE(processes().empty());
  must("setsid sleep 100 &");
  EXPECT_EQ(survivors(0ms).size(), 1U);
  EXPECT_TRUE(sh("exec sleep 100", {.limit = 10ms}).timed_out);
}

}  // namespace
}  // namespace cordon::lab
