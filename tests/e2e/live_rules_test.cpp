// cordon allow and cordon deny.

#include <linux/netlink.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <memory>

#include "e2e/gateway_fixture.hpp"
#include "e2e/live_fixture.hpp"
#include "e2e/refusing.hpp"

namespace cordon::lab {
namespace {

using LiveRules = EachCallerOf<LiveLab>;
LAB_FOR_EACH_CALLER(LiveRules);
using LiveRuleLimits = LiveLab;

/// Prints "open" after an echo, then waits for the peer's next move.
std::string holding(const std::string& host, int port) {
  return with_sockets("s = dial('" + host + "', " + std::to_string(port) +
                      "); s.send(b'x'); s.recv(1); print('open'); print(rest(s))");
}

TEST_P(LiveRules, ANameWorksAsSoonAsAllowReturnsAndTheRefusalNamesTheCommand) {
  start({});
  EXPECT_NE(inside("curl -sS https://a.test/").status, 0);
  EXPECT_FALSE(was_looked_up("a.test"));
  EXPECT_TRUE(box().wait_for_err("or now with `cordon allow work a.test`")) << box().err();
  EXPECT_CONTAINS(inside("cat /run/cordon/blocked").out, "`cordon allow work a.test`");

  const Result allowed = allow({"a.test", "b.test:8080"});
  EXPECT_EQ(allowed.status, 0) << allowed;
  EXPECT_EQ(allowed.out + allowed.err, "");
  EXPECT_EQ(inside("curl -sS https://a.test/ http://b.test:8080/ https://b.test/ c.test").out,
            "hello from a.test\nhello from b.test\n");
  EXPECT_EQ(arrivals().size(), 2);
  EXPECT_CONTAINS(events(), R"("kind":"allow","rule":"b.test:8080")");
  const nlohmann::json changes = finish()["changes"];
  ASSERT_EQ(changes.size(), 2);
  EXPECT_EQ(changes[0]["rule"], "a.test");
}

TEST_P(LiveRules, TheKernelIsSteeredAnewForAddressesAndLoopbackPorts) {
  serve_host(3000, http());
  serve_host(3001, http());
  start({"--allow", "a.test"});
  const std::string attempts = with_sockets(R"(
for target in [('11.0.0.10', 7000), ('2a00:1ab::10', 7000), ('10.9.0.10', 7000), ('localhost', 3000),
               ('11.0.0.11', 7000), ('localhost', 3001), ('10.9.0.10', 7009)]:
    print(attempt(*target), end=' ')
)");
  const std::string none = "refused refused refused refused refused refused refused ";
  EXPECT_EQ(inside(attempts).out, none);
  EXPECT_TRUE(arrivals().empty());

  EXPECT_EQ(allow({"11.0.0.10:7000", "[2a00:1ab::10]:7000"}).status, 0);
  // Nothing listens on 7009, which connect() must say, as it does under --allow-private.
  EXPECT_EQ(allow({"--private", "10.9.0.10:7000,10.9.0.10:7009", "localhost:3000"}).status, 0);
  EXPECT_EQ(inside(attempts).out,
            "connected connected connected connected refused refused refused ");
  EXPECT_EQ(inside("curl -sS localhost:3000 a.test").out,
            "hello from localhost\nhello from a.test\n");

  EXPECT_EQ(deny({"11.0.0.0/24", "[2a00:1ab::10]", "10.9.0.10", "localhost:3000"}).status, 0);
  clear_logs();
  EXPECT_EQ(inside(attempts).out, none);
  EXPECT_NE(inside("curl -sS a.test").status, 0);  // Its address is denied.
  EXPECT_TRUE(arrivals().empty());
  EXPECT_TRUE(wait_until([&] { return descendants_of(box().pid()).size() <= 4; }));
}

TEST_F(LiveRuleLimits, WithoutTproxyNewPortsAreListenedOn) {
  start({}, refusing(SYS_socket, EPROTONOSUPPORT, {{0, AF_NETLINK}, {2, NETLINK_NETFILTER}}));
  EXPECT_EQ(allow({"a.test:8080"}).status, 0);
  EXPECT_EQ(inside("curl -sS a.test:8080 11.0.0.11:8080").out, "hello from a.test\n");
  const Result wide = allow({"b.test:*"});
  EXPECT_EQ(wide.status, 125);
  EXPECT_CONTAINS(wide.err, "sudo modprobe nft_tproxy");
  EXPECT_NE(inside("curl -sS b.test:8080").status, 0);
  EXPECT_EQ(arrivals().size(), 1);
  EXPECT_EQ(finish()["protections"]["steering"], "listeners");
}

TEST_P(LiveRules, ADenyEndsTheConnectionsThatItCoversAndNoOthers) {
  start({"--allow", "a.test:7000,b.test:7000,other.test:7000,11.0.0.10:80"});
  Process by_name = spawn_inside(holding("a.test", kEchoPort));
  Process by_address = spawn_inside(holding("other.test", kEchoPort));
  Process by_claim = spawn_inside(with_sockets(R"(
s = dial('11.0.0.10', 80); s.send(b'GET / HTTP/1.1\r\nHost: a.test\r\n\r\n'); s.recv(1)
print('open'); print(rest(s)))"));
  Process spared = spawn_inside(holding("b.test", kEchoPort));
  for (const Process* client : {&by_name, &by_address, &by_claim, &spared}) {
    ASSERT_TRUE(client->wait_for_out("open")) << client->err();
  }
  const Result denied = deny({"a.test", kPublicOther});
  EXPECT_CONTAINS(denied.err, "ended 2 connections");
  for (Process* client : {&by_name, &by_address, &by_claim}) {
    EXPECT_CONTAINS(client->wait().out, "<reset>");
  }
  EXPECT_TRUE(spared.running());
  EXPECT_EQ(inside(with_sockets("print(attempt('a.test', 7000), attempt('b.test', 7000))")).out,
            "unknown connected\n");
  EXPECT_EQ(finish()["changes"][0]["ended"], 1);
}

TEST_P(LiveRules, ADenyEndsAConnectionThoughTheGatewayDoesNothing) {
  const auto ended = std::make_shared<std::atomic<bool>>(false);
  serve_far(7100, [ended](Connection& client) {
    client.write(client.read(1));
    client.read_to_end();
    *ended = true;
  });
  start({"--allow", "a.test:7100"});
  Process client = spawn_inside(holding("a.test", 7100));
  ASSERT_TRUE(client.wait_for_out("open"));
  ::kill(gateway(), SIGSTOP);
  EXPECT_FALSE(*ended);
  Process denying = spawn_cordon({"deny", "work", "a.test"});
  EXPECT_TRUE(wait_until([&] { return ended->load(); }, 30s));
  ::kill(gateway(), SIGCONT);
  EXPECT_EQ(denying.wait().status, 0);
  EXPECT_CONTAINS(client.wait().out, "<reset>");
}

TEST_F(LiveRuleLimits, HalfClosesAndResetsPassAsInAnyOtherSandbox) {
  const auto ending = std::make_shared<std::atomic<int>>(-1);
  serve_far(7100, [ending](Connection& client) {
    client.write("x");
    char byte = 0;
    *ending = ::recv(client.fd(), &byte, 1, 0) < 0 ? errno : 0;
  });
  start({"--allow", "a.test:7002,a.test:7100"});
  const Result result = inside(with_sockets(R"(
s = dial('a.test', 7002); s.sendall(bytes(8 << 20)); s.shutdown(1); print(rest(s), end='')
s = dial('a.test', 7100); s.recv(1)
s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, (1).to_bytes(4, sys.byteorder) + bytes(4)); s.close()
)"));
  EXPECT_EQ(result.out, "received 8388608\n") << result;
  EXPECT_TRUE(wait_until([&] { return *ending >= 0; }));
  EXPECT_EQ(*ending, ECONNRESET);
}

TEST_P(LiveRules, NothingPassesADenyTheGuardOrTheCeilingOfTheLaunch) {
  const std::string ceiling = write_file(scratch() + "/ceiling.json", R"({"network": {
      "allow": ["*.a.test", "private.test"], "deny": ["root.a.test"]}})");
  start({"--ceiling", ceiling, "--deny", "flag.a.test"});
  write_file(ceiling, R"({"network": {"mode": "public"}})");
  ASSERT_EQ(deny({"live.a.test"}).status, 0);
  const std::pair<Args, std::string> refused[] = {
      {{"b.test"}, "more than the ceiling"},
      {{"ok.a.test", "b.test"}, "more than the ceiling"},
      {{"ok.a.test:22"}, "more than the ceiling"},
      {{"--private", "private.test"}, "more than the ceiling"},
      {{"root.a.test"}, "more than the ceiling"},
      {{"flag.a.test"}, "the deny of flag.a.test (--deny) covers it"},
      {{"live.a.test"}, "the deny of live.a.test (cordon deny) covers it"},
      {{"10.9.0.10"}, "use cordon allow work --private 10.9.0.10"},
      {{"ok.a.test", "not a rule"}, "not a rule"},
  };
  for (const auto& [words, why] : refused) {
    const Result result = allow(words);
    EXPECT_EQ(result.status, 125) << result;
    EXPECT_CONTAINS(result.err, why);
  }
  EXPECT_NE(inside("curl -s ok.a.test").status, 0);

  ASSERT_EQ(allow({"*.a.test", "private.test"}).status, 0);
  EXPECT_EQ(inside("curl -s root.a.test flag.a.test live.a.test private.test b.test ok.a.test;"
                   "curl -s -H 'Host: b.test' ok.a.test -o /dev/null -w '%{http_code}'")
                .out,
            "hello from ok.a.test\n403");
  EXPECT_EQ(requests().size(), 1);
  EXPECT_EQ(finish()["changes"].size(), 3);
}

TEST_F(LiveRuleLimits, APathRuleHoldsAndReachesAConnectionThatIsOpen) {
  start({"--allow", "http://a.test/one/"});
  Process client = spawn_inside(with_sockets(R"(
import http.client, os, time
c = http.client.HTTPConnection('a.test')
def get(path): c.request('GET', path); r = c.getresponse(); r.read(); print(path, r.status)
get('/one/')
while not os.path.exists('go'): time.sleep(0.01)
get('/two/'); get('/three/')
)"));
  ASSERT_TRUE(client.wait_for_out("/one/ 200"));
  EXPECT_EQ(allow({"http://a.test/two/"}).status, 0);
  write_file("go", "");
  EXPECT_EQ(client.wait().out, "/one/ 200\n/two/ 200\n/three/ 403\n");
  EXPECT_EQ(arrivals().size(), 1);
}

TEST_F(LiveRuleLimits, TheInspectorTakesNewRulesAndDenies) {
  start({"--allow", "https://a.test/one/,http://b.test:8443/one/"});
  const std::string statuses =
      "for p in one two three; do curl -s -o /dev/null -w '%{http_code} ' https://a.test/$p/; done";
  EXPECT_EQ(inside(statuses).out, "200 403 403 ");
  serve_far(8443, http());
  Process plain = spawn_inside(with_sockets(R"(
import http.client, os, time
c = http.client.HTTPConnection('b.test', 8443)
def get(path): c.request('GET', path); r = c.getresponse(); r.read(); print(path, r.status)
get('/one/')
while not os.path.exists('go'): time.sleep(0.01)
get('/three/')
)"));
  ASSERT_TRUE(plain.wait_for_out("/one/ 200")) << plain.err();
  EXPECT_EQ(allow({"https://a.test/two/", "https://b.test:8443/two/"}).status, 0);
  EXPECT_EQ(inside(statuses).out, "200 200 403 ");
  write_file("go", "");
  EXPECT_EQ(plain.wait().out, "/one/ 200\n/three/ 403\n");

  Process open = spawn_inside(with_sockets(R"(
import ssl
s = ssl.create_default_context().wrap_socket(dial('a.test', 443), server_hostname='a.test')
s.send(b'GET /one/ HTTP/1.1\r\nHost: a.test\r\n\r\n'); s.recv(1); print('open'); rest(s))"));
  ASSERT_TRUE(open.wait_for_out("open")) << open.err();
  EXPECT_CONTAINS(deny({"a.test"}).err, "ended");
  EXPECT_LACKS(open.wait().err, "timed out");
  EXPECT_EQ(inside(statuses).out, "000 000 000 ");
}

TEST_F(LiveRuleLimits, WhatThisSandboxCannotDoIsRefusedWithTheRemedy) {
  start({});
  Process server = spawn_inside(
      with_sockets("s = socket.create_server(('127.0.0.1', 3000)); print('up'); s.accept()"));
  ASSERT_TRUE(server.wait_for_out("up"));
  const std::pair<Args, std::string> refused[] = {
      {{"https://a.test/v1/"}, "start it again with --allow https://a.test/v1/"},
      {{"28.18.0.9:80"}, "start it again with --allow 28.18.0.9:80"},
      {{"--private", "localhost:3000"}, "a program in the sandbox is using that port"},
      {{"--private", "localhost:1-1000"}, "at most 256"},
      {{}, "needs a sandbox's name and a rule"},
  };
  for (const auto& [words, why] : refused) {
    const Result result = allow(words);
    EXPECT_EQ(result.status, 125) << result;
    EXPECT_CONTAINS(result.err, why);
  }
  EXPECT_FALSE(finish().contains("changes"));

  start({"--net", "none"});
  EXPECT_CONTAINS(allow({"a.test"}).err, "start it again with --net allowlist");
  EXPECT_EQ(cordon({"deny", "nobody", "a.test"}).status, 125);
}

}  // namespace
}  // namespace cordon::lab
