#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

using Dialling = EachCaller;
LAB_FOR_EACH_CALLER(Dialling);

TEST_P(Dialling, AnUnlistedNameNeverReachesTheResolver) {
  const Result result = sandboxed(
      {"--allow", "a.test", "--proxy-env"},
      "curl -s http://a.test/; curl -s https://b.test/; curl -s --noproxy '*' http://c.test/;"
      "curl -s http://a.test:8080/");
  EXPECT_TRUE(result.out.starts_with("hello from a.test\n")) << result;
  EXPECT_TRUE(was_looked_up("a.test"));
  for (const Query& query : queries()) EXPECT_EQ(query.name, "a.test");
}

TEST_P(Dialling, TheGuardRefusesWhatAnAllowedNameLeadsTo) {
  const int port = serve_host(0, http(), "0.0.0.0");
  set_address("loopback.test", "127.0.0.1");
  set_address("own.test", kHostPublic);
  set_address("mapped.test", "::ffff:" + kPrivate);
  set_address("private6.test", kPrivate6);
  const std::string own_port = ":" + std::to_string(port);
  for (const std::string& target : Args{"private.test:80", "mapped.test:80", "private6.test:80",
                                        "loopback.test" + own_port, "own.test" + own_port}) {
    const Result blocked = sandboxed({"--allow", target}, "curl -sf http://" + target);
    EXPECT_CONTAINS(blocked.err, "--allow-private");
    EXPECT_TRUE(arrivals().empty()) << target;
    const Result allowed = sandboxed({"--allow-private", target}, "curl -sSf http://" + target);
    EXPECT_EQ(allowed.status, 0) << allowed;
    clear_logs();
  }
}

TEST_P(Dialling, OnlyThePublicPartOfAMixedAnswerIsDialled) {
  set_dns("mixed.test", {{.addresses = {kPrivate, kPrivate6, kPublic}}});
  const Result result = sandboxed({"--allow", "mixed.test"}, "curl -sS http://mixed.test/");
  EXPECT_EQ(result.out, "hello from mixed.test\n") << result;
  ASSERT_EQ(arrivals().size(), 1);
  EXPECT_EQ(arrivals()[0].address, kPublic);
}

TEST_P(Dialling, AnAnswerThatChangesIsCheckedAgain) {
  set_dns("rebind.test", {{.addresses = {kPublic}}, {.addresses = {kPrivate}}});
  const Result result = sandboxed({"--allow", "rebind.test"},
                                  "while curl -sf http://rebind.test/; do sleep 0.2; done");
  EXPECT_CONTAINS(result.out, "hello from rebind.test");
  EXPECT_CONTAINS(result.err, "--allow-private");
  for (const Arrival& arrival : arrivals()) EXPECT_EQ(arrival.address, kPublic);
}

TEST_P(Dialling, AnAddressThatThisMachineGainsDuringTheRunIsItsOwn) {
  const int port = serve_host(0, http(), "0.0.0.0");
  serve_far(port, http());
  const std::string target = "other.test:" + std::to_string(port);
  const std::string fetch = "curl -sf http://" + target + "; ";
  Process run =
      spawn_sandboxed({"--allow", target}, fetch + "read go; " + fetch, {.keep_stdin = true});
  ASSERT_TRUE(run.wait_for_out("hello")) << run.err();
  must("ip address add " + kPublicOther + "/32 dev lo", {.as = Caller::kRoot});
  clear_logs();
  run.close_stdin();
  EXPECT_CONTAINS(run.wait().err, "--allow-private");
  EXPECT_TRUE(arrivals().empty());
}

TEST_P(Dialling, SearchDomainsCompleteOnlyLocalNames) {
  write_etc("resolv.conf", "nameserver " + kNameServer + "\nsearch corp.test\noptions ndots:5\n");
  write_etc("hosts", kPublic + " pinned.missing.test\n");
  set_address("api.corp.test", kPrivate);
  set_address("db.staging.corp.test", kPrivate);
  const Result result = sandboxed(
      {"--allow", "*.missing.test", "--allow-private", "api,db.staging"},
      "for h in a.missing.test api db.staging pinned.missing.test; do curl -sf http://$h/; done");
  EXPECT_EQ(result.out, "hello from api\nhello from db.staging\nhello from pinned.missing.test\n")
      << result;
  EXPECT_FALSE(was_looked_up("a.missing.test.corp.test"));
}

TEST_P(Dialling, AFailedLookUpIsARefusal) {
  set_dns("broken.test", {{.code = kServFail}});
  const Result result =
      sandboxed({"--allow", "missing.test,broken.test", "--report", scratch() + "/report"},
                "curl -sf http://missing.test/ || curl -sf http://broken.test/");
  EXPECT_NE(result.status, 0);
  EXPECT_EQ(count_of(read_file(scratch() + "/report"), "lookup-failed"), 2) << result;
  EXPECT_TRUE(arrivals().empty());
}

TEST_P(Dialling, EitherAddressFamilyMayBeTheOneThatWorks) {
  set_dns("dead6.test", {{.addresses = {kSilent6, kPublic}}});
  set_dns("dead4.test", {{.addresses = {kSilent, kPublic6}}});
  const Result result =
      sandboxed({"--allow", "v6.test,dead6.test,dead4.test"},
                "for h in v6 dead6 dead4; do curl -sS -m 20 http://$h.test/; done");
  ASSERT_EQ(requests().size(), 3) << result;
  EXPECT_EQ(requests()[0].address, kPublic6);
  EXPECT_EQ(requests()[1].address, kPublic);
  EXPECT_EQ(requests()[2].address, kPublic6);
}

TEST_P(Dialling, LocalhostLeadsToEitherOfTheHostsLoopbackAddresses) {
  const std::string port = std::to_string(serve_host(0, http(), "::1"));
  const std::string script = "curl -sf -4 http://localhost:" + port;
  EXPECT_EQ(sandboxed({"--allow-private", "localhost:" + port}, script).out,
            "hello from localhost\n");
  clear_logs();
  EXPECT_NE(sandboxed({"--allow-private", "127.0.0.1:" + port}, script).status, 0);
  EXPECT_TRUE(arrivals().empty());
}

TEST_P(Dialling, SlowNamesAndDeadOriginsStallNeitherOthersNorTheEnd) {
  write_etc("resolv.conf", "nameserver " + kNameServer + "\noptions timeout:30\n");
  for (int i = 1; i <= 8; ++i) set_dns("slow" + std::to_string(i) + ".test", {{.code = kNoReply}});
  set_address("dead.test", kSilent);
  Process run = spawn_sandboxed(
      {"--allow", "*.test"},
      "curl -sZ --parallel-immediate 'http://slow[1-8].test/' 'http://dead.test/[1-8]' &"
      "read go; curl -sS http://a.test/ && kill $!",
      {.limit = 25s, .keep_stdin = true});
  ASSERT_TRUE(wait_until([&] { return was_looked_up("slow8.test") && was_looked_up("dead.test"); }))
      << run.err();
  run.close_stdin();
  const Result result = run.wait();
  EXPECT_EQ(result.out, "hello from a.test\n") << result;
  EXPECT_EQ(result.status, 0) << result;
}

TEST_P(Dialling, AnOriginThatIsDownIsNamed) {
  set_address("dead.test", kSilent);
  const Result result = sandboxed({"--allow", "a.test:7009,dead.test"},
                                  "curl -s http://a.test:7009/; curl -s -m 1 https://dead.test/");
  EXPECT_CONTAINS(result.err, "a.test:7009");
  EXPECT_CONTAINS(result.err, "Connection refused");
  EXPECT_CONTAINS(result.err, "cannot reach dead.test:443 (timed out");
}

}  // namespace
}  // namespace cordon::lab
