// An agent with the internet but not its neighbours: public mode, path rules, proxies, name
// binding.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "e2e/gateway_fixture.hpp"

namespace cordon::lab {
namespace {

using AgentSandbox = EachCaller;
LAB_FOR_EACH_CALLER(AgentSandbox);
using BoundNames = EachCaller;
LAB_FOR_EACH_CALLER(BoundNames);
using ProxyEnv = EachCaller;
LAB_FOR_EACH_CALLER(ProxyEnv);

const std::string kStatus = "curl -s -o /dev/null -w '%{http_code} ' ";

TEST_P(AgentSandbox, ReachesThePublicNetworkButNoNeighbour) {
  const Args flags = {"--net", "public", "--deny", "other.test,11.0.0.11"};
  const Result allowed =
      sandboxed(flags, "curl -sS https://any.test:8443/ 11.0.0.10 'http://[2a00:1ab::10]/'");
  EXPECT_EQ(count_of(allowed.out, "hello from"), 3) << allowed;

  serve_host(8080, http(), kHostPublic);
  const std::string neighbours =
      "curl -s private.test 10.9.0.10 'http://[fd00:1ab::10]/' 11.0.0.1:8080 other.test 11.0.0.11";
  EXPECT_EQ(count_of(must(neighbours), "hello from"), 6);
  clear_logs();
  const Result blocked = sandboxed(flags, neighbours);
  EXPECT_EQ(blocked.out, "");
  EXPECT_EQ(count_of(blocked.err, "cordon: blocked"), 6) << blocked;
  EXPECT_TRUE(arrivals().empty());
}

TEST_P(AgentSandbox, APathRuleOpensItsPrefixAndNothingElse) {
  set_address("api", kPrivate);
  serve_far(5001, http());
  const Args flags = {"--net",       "public",          "--proxy-env",           "--report",
                      "report.json", "--allow-private", "http://api:5001/files/"};
  for (const std::string way : {"--noproxy '*'", "", "--proxytunnel", "-x $all_proxy"}) {
    clear_logs();
    std::string script;
    for (const std::string path : {"files/a?hush", "hush", "files/../hush", "files/%2e%2e/hush",
                                   "files/..%2fhush", "filesystem"}) {
      script += kStatus + way + " --path-as-is 'http://api:5001/" + path + "';";
    }
    script += kStatus + way + " -H 'Upgrade: websocket' -H 'Connection: Upgrade' api:5001/files/a;";
    script += kStatus + way + " -k https://api:5001/files/a";
    const Result result = sandboxed(flags, script);
    EXPECT_EQ(result.out, "200 403 403 403 403 403 403 000 ") << way << result;
    ASSERT_EQ(requests().size(), 1) << way;
    EXPECT_EQ(requests()[0].target, "/files/a?hush");
    EXPECT_LACKS(result.err + nlohmann::json::parse(read_file("report.json"))["network"].dump(),
                 "hush");
    EXPECT_CONTAINS(result.err, "blocked api:5001 (path not listed");
    EXPECT_LACKS(result.err, "malformed");
  }
}

TEST_P(AgentSandbox, EveryRequestOnAConnectionIsHeldToThePathRule) {
  const Result result =
      sandboxed({"--allow-private", "http://private.test/files/"},
                "curl -s -w '%{http_code} %{num_connects}\\n' -o /dev/null -o /dev/null "
                "-o /dev/null private.test/files/a private.test/files/b private.test/admin");
  EXPECT_EQ(result.out, "200 1\n200 0\n403 0\n") << result;
  EXPECT_EQ(requests().size(), 2);
}

TEST_P(BoundNames, AnAllowedNameDoesNotOpenItsNeighboursOnTheSameAddress) {
  const Result result = sandboxed(
      {"--allow", "a.test"}, kStatus + "https://a.test/;" + kStatus + "-H 'Host: b.test' a.test;" +
                                 "curl -sS --connect-to b.test:443:a.test:443 https://b.test/");
  EXPECT_EQ(result.out, "200 403 ") << result;
  EXPECT_CONTAINS(result.err, "blocked a.test:443 (the request names another host: b.test)");
  EXPECT_CONTAINS(result.err, "access denied");
  EXPECT_EQ(server_names(), std::vector<std::string>{"a.test"});
  EXPECT_EQ(requests().size(), 1);
}

TEST_P(BoundNames, AnAllowedAddressDoesNotOpenADeniedName) {
  std::string script;
  for (const std::string url :
       {"http://a.test", "https://a.test", "http://b.test", "https://b.test"}) {
    script += kStatus + "--connect-to ::11.0.0.10: " + url + ";";
  }
  const Result result = sandboxed({"--net", "public", "--deny", "b.test"}, script);
  EXPECT_EQ(result.out, "200 200 403 000 ") << result;
  EXPECT_EQ(server_names(), std::vector<std::string>{"a.test"});
  EXPECT_EQ(requests().size(), 2);
}

TEST_P(BoundNames, ARealHelloMayComeInManyRecordsAndPackets) {
  const Result result = sandboxed({"--allow", "a.test"}, with_sockets(R"(
import ssl
for name in 'a.test', 'b.test':
    out = ssl.MemoryBIO()
    try: ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), out, False, name).do_handshake()
    except ssl.SSLWantReadError: hello = out.read()[5:]
    s = dial('a.test', 443); s.setsockopt(socket.SOL_TCP, socket.TCP_NODELAY, 1)
    for at in range(0, len(hello), 10):
        part = hello[at:at + 10]
        s.send(b'\x16\x03'); s.send(b'\x01\0' + bytes([len(part)]) + part)
    print({22: 'handshake', 21: 'alert'}[s.recv(1)[0]])
)"));
  EXPECT_EQ(result.out, "handshake\nalert\n") << result;
  EXPECT_TRUE(wait_until([&] { return std::ranges::count(server_names(), "a.test") == 1; }));
  EXPECT_EQ(std::ranges::count(server_names(), "b.test"), 0);
}

TEST_P(BoundNames, WebSocketsAndLargeUploadsKeepWorking) {
  const Result result = sandboxed({"--allow", "a.test"}, with_sockets(R"(
s = dial('a.test', 80)
s.send(b'GET /upgrade HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nraw')
s.shutdown(socket.SHUT_WR)
print(rest(s).split('\r\n\r\n')[1])
)") + "head -c 30000000 /dev/zero > /tmp/big; curl -sS -T /tmp/big a.test/upload;"
      "curl -sS -T - a.test/upload < /tmp/big; curl -sS -T /tmp/big https://a.test/upload");
  EXPECT_EQ(result.out, "upgraded\nraw\nreceived 30000000\nreceived 30000000\nreceived 30000000\n")
      << result;
}

TEST_P(ProxyEnv, EveryKindOfProxyGivesTheSameVerdicts) {
  for (const std::string way :
       {"", "--proxytunnel", "-x $all_proxy", "--socks5 ${all_proxy#*//}"}) {
    clear_logs();
    const Result result = sandboxed(
        {"--proxy-env", "--allow", "a.test,other.test,private.test"},
        "curl -sf " + way + " a.test other.test https://a.test b.test a.test:8080 private.test");
    EXPECT_EQ(result.out, "hello from a.test\nhello from other.test\nhello from a.test\n") << way;
    EXPECT_EQ(count_of(result.err, "cordon: blocked"), 3) << way << result;
    EXPECT_EQ(requests().size(), 3) << way;
  }
}

TEST_P(ProxyEnv, ARefusalHasItsReasonAndAFailureItsStatus) {
  const Result result =
      sandboxed({"--proxy-env", "--allow", "a.test:7009"},
                "curl -s b.test;" + kStatus + "b.test;" + kStatus + "a.test:7009;" +
                    "curl -s -w '%{http_connect}' https://c.test");
  EXPECT_EQ(result.out,
            "cordon: blocked b.test:80 (not listed); allow it with --allow b.test:80\n403 502 403")
      << result;
  EXPECT_CONTAINS(result.err, "blocked c.test:443");
  EXPECT_TRUE(arrivals().empty());
  EXPECT_EQ(sandboxed({"--proxy-env", "--allow", "b.test"}, kStatus + "b.test").out, "200 ");
}

// httpx crashes on other spellings of IPv6 in NO_PROXY, and some clients can't send credentials.
TEST_P(ProxyEnv, TheVariablesAreOnesThatEveryClientReads) {
  const Result result =
      sandboxed({"--proxy-env", "--env-all"},
                "printenv NO_PROXY no_proxy; env | grep -ci '^[a-z]*_proxy=.*@'; echo $https_proxy",
                {.env = {{"NO_PROXY", "[::1]"}, {"https_proxy", "http://me:word@p.test:1"}}});
  EXPECT_EQ(result.out,
            "localhost,127.0.0.1,::1\nlocalhost,127.0.0.1,::1\n0\nhttp://198.18.0.1:3128\n")
      << result;
}

TEST_P(ProxyEnv, WithoutTheFlagNoProxyListens) {
  const std::string script =
      with_sockets("print(attempt('198.18.0.1', 3128), attempt('198.18.0.1', 1080))");
  EXPECT_EQ(sandboxed({"--net", "public", "--proxy-env"}, script).out, "connected connected\n");
  EXPECT_EQ(sandboxed({"--net", "public"}, script).out, "refused refused\n");
}

}  // namespace
}  // namespace cordon::lab
