// What the kernel lets through to the gateway, and what the gateway says about the rest.

#include <linux/netlink.h>
#include <sys/socket.h>

#include <nlohmann/json.hpp>

#include "e2e/gateway_fixture.hpp"
#include "e2e/refusing.hpp"

namespace cordon::lab {
namespace {

using Steering = EachCaller;
LAB_FOR_EACH_CALLER(Steering);
using SteeringLimits = Lab;

TEST_P(Steering, ConnectFailsAtOnceWhereNoRuleCoversAndIsReported) {
  const Result result =
      sandboxed({"--allow", "a.test,11.0.0.11:7000,[2a00:1ab::10]:7000"}, with_sockets(R"(
print(attempt('11.0.0.11', 7000), attempt('2a00:1ab::10', 7000))
for target in [('11.0.0.10', 80), ('11.0.0.11', 80), ('2a00:1ab::10', 80), ('a.test', 7000),
               ('10.9.0.10', 7000), ('11.0.0.10', 1), ('198.18.0.1', 80)]:
    print(attempt(*target), end=' ')
)"));
  EXPECT_EQ(result.out,
            "connected connected\nrefused refused refused refused refused refused refused ")
      << result;
  EXPECT_CONTAINS(result.err,
                  "blocked 11.0.0.10:80 (not listed); allow it with --allow 11.0.0.10:80");
  EXPECT_CONTAINS(result.err, "blocked [2a00:1ab::10]:80 (port not listed)");
  EXPECT_CONTAINS(result.err, "blocked a.test:7000 (port not listed)");
  EXPECT_CONTAINS(result.err, "--allow-private 10.9.0.10:7000");
  EXPECT_EQ(lines_of(result.err).size(), 7) << result;
  EXPECT_EQ(arrivals().size(), 2);
}

TEST_P(Steering, UdpAndPingGoNowhere) {
  const std::string script = with_sockets(R"(
query = b'id\1\0\0\1' + bytes(6) + b'\1a\4test\0\0\1\0\1'
for family, host, port in [(socket.AF_INET, '11.0.0.10', 7000), (socket.AF_INET, '10.9.0.53', 53),
                           (socket.AF_INET6, '2a00:1ab::10', 7000)]:
    s = socket.socket(family, socket.SOCK_DGRAM)
    s.settimeout(50)
    s.connect((host, port))
    s.send(query)
    try: print(s.recv(99)[:2].decode())
    except ConnectionRefusedError: print('refused')
for kind in socket.SOCK_DGRAM, socket.SOCK_RAW:
    try: socket.socket(socket.AF_INET, kind, socket.IPPROTO_ICMP); print('ICMP')
    except OSError: pass
)");
  EXPECT_CONTAINS(must(script, {.as = Caller::kRoot}), "id\nid\nid\nICMP\n");
  clear_logs();
  const Result result = sandboxed({"--net", "public"}, script);
  EXPECT_EQ(result.out, "refused\nrefused\nrefused\n") << result;
  EXPECT_CONTAINS(result.err, "blocked 11.0.0.10:7000 (not TCP)");
  EXPECT_CONTAINS(result.err, "blocked [2a00:1ab::10]:7000 (not TCP)");
  EXPECT_TRUE(arrivals().empty());
  EXPECT_TRUE(queries().empty());
}

TEST_P(Steering, ALoopbackForwardLeadsOnePortToTheHostsEvenALowOne) {
  serve_host(80, http());
  serve_host(81, http());
  EXPECT_EQ(must("curl -sS http://localhost:81/"), "hello from localhost\n");
  clear_logs();
  const Result result =
      sandboxed({"--allow-private", "localhost:80"},
                "curl -sS http://127.0.0.1/ 'http://[::1]/' http://localhost:81/");
  EXPECT_EQ(result.out, "hello from 127.0.0.1\nhello from [::1]\n") << result;
  EXPECT_EQ(arrivals().size(), 2);
}

TEST_P(Steering, TheGatewayHoldsNoFileStreamOrRoute) {
  Process sandbox =
      spawn_sandboxed({"--allow", "a.test"}, "curl -sS a.test; read x", {.keep_stdin = true});
  ASSERT_TRUE(sandbox.wait_for_out("hello from a.test"));
  int gateways = 0;
  for (const ProcessInfo& process : descendants_of(sandbox.pid())) {
    const std::string proc = "/proc/" + std::to_string(process.pid);
    const std::string devices = read_file(proc + "/net/dev");
    if (!contains(devices, "sandbox:")) continue;
    ++gateways;
    EXPECT_EQ(count_of(devices, ":"), 2) << devices;
    EXPECT_CONTAINS(read_file(proc + "/status"), "Seccomp:\t2");
    if (!have_root()) continue;  // It is not dumpable, so only root sees the rest.
    EXPECT_EQ(must("ls -A " + proc + "/root/", {.as = Caller::kRoot}), "");
    EXPECT_LACKS(must("readlink " + proc + "/fd/*", {.as = Caller::kRoot}), "pipe:");
  }
  EXPECT_EQ(gateways, 1);
}

TEST_F(SteeringLimits, TenThousandAddressRulesAreEachExact) {
  nlohmann::json allow = {"11.0.0.10:7000", "11.0.0.12/30:7000", "11.0.0.11:7001",
                          "[2a00:1ab::10]:7000"};
  for (int n = 0; n < 10'000; ++n) {
    const std::string address =
        "11.7." + std::to_string(n / 100) + "." + std::to_string(n % 100 * 2);
    allow.push_back(n % 10 == 0   ? address + ":" + std::to_string(n + 1)
                    : n % 10 == 1 ? "[2a00:1ab:7::" + std::to_string(n) + "]:7000"
                                  : address + ":7000");
  }
  write_file("many.json", nlohmann::json{{"version", 1}, {"network", {{"allow", allow}}}}.dump());
  const Result result = sandboxed({"--profile", "./many.json"}, with_sockets(R"(
for host, port in [('11.0.0.10', 7000), ('2a00:1ab::10', 7000), ('11.0.0.11', 7001)]:
    s = dial(host, port); s.send(b'hello\n'); print(s.recv(5).decode())
for host in '11.0.0.9', '11.0.0.11', '11.0.0.16', '11.7.99.197', '2a00:1ab::11':
    print(attempt(host, 7000))
)"));
  EXPECT_EQ(result.out, "hello\nhello\nhello\nrefused\nrefused\nrefused\nrefused\nrefused\n")
      << result;
  EXPECT_LACKS(result.err, "tproxy");
  EXPECT_EQ(arrivals().size(), 3);
}

TEST_P(Steering, WithoutTproxyTheRulesPortsAreListenedOnAndItIsSaid) {
  const Options no_nftables =
      refusing(SYS_socket, EPROTONOSUPPORT, {{0, AF_NETLINK}, {2, NETLINK_NETFILTER}});
  const Result result =
      sandboxed({"--allow", "a.test,a.test:3128", "--proxy-env", "--report", "report.json"},
                "curl -sS https://a.test/; curl -sS --noproxy '*' https://a.test/ 11.0.0.11:80 "
                "11.0.0.11:8080",
                no_nftables);
  EXPECT_EQ(result.out, "hello from a.test\nhello from a.test\n") << result;
  EXPECT_CONTAINS(result.err, "sudo modprobe nft_tproxy");
  EXPECT_CONTAINS(result.err, "blocked 11.0.0.11:80 ");
  EXPECT_CONTAINS(result.err, "blocked 11.0.0.11:8080 ");
  EXPECT_EQ(arrivals().size(), 2);
  EXPECT_EQ(nlohmann::json::parse(read_file("report.json"))["protections"]["steering"],
            "listeners");

  const Result unlistable = sandboxed({"--net", "public"}, "echo ran", no_nftables);
  EXPECT_EQ(unlistable.status, 125) << unlistable;
  EXPECT_CONTAINS(unlistable.err, "sudo modprobe nft_tproxy");
}

TEST_F(SteeringLimits, IpV6SocketsMayBeMissing) {
  const Result result =
      sandboxed({"--allow", "a.test", "--allow-private", "localhost:5432"},
                "curl -sS https://a.test/", refusing(SYS_socket, EAFNOSUPPORT, {{0, AF_INET6}}));
  EXPECT_EQ(result.out, "hello from a.test\n") << result;
  EXPECT_EQ(result.err, "");
}

}  // namespace
}  // namespace cordon::lab
