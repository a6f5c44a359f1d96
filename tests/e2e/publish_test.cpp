#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

class Publish : public EachCaller {
 protected:
  /// Runs `command` for each connection to port 5004 inside. Prints CORDON_URL_5004 first.
  Process serve(const Args& flags, const std::string& listen = "TCP4-LISTEN:5004",
                const std::string& command = "echo inside") {
    Process run = spawn_sandboxed(flags, "echo $CORDON_URL_5004; exec socat -d -d -t 60 " + listen +
                                             ",backlog=512,fork 'SYSTEM:" + command + "'");
    if (!run.wait_for_err("listening on")) throw std::runtime_error(run.err());
    return run;
  }

  std::string fetch(const std::string& address, int port, Side from = Side::kHost) {
    Connection connection = dial(address, port, from);
    return connection ? connection.read_to_end() : "refused";
  }

  std::string url_with(const Args& flags) {
    const Result result = sandboxed(flags, "echo $CORDON_URL_5004");
    return result.status == 125 ? result.err : result.out;
  }
};
LAB_FOR_EACH_CALLER(Publish);

TEST_P(Publish, BindsLoopbackUnlessToldOtherwise) {
  const Process run = serve({"-p", "9000:5004"});
  EXPECT_EQ(fetch("127.0.0.1", 9000), "inside\n");
  EXPECT_EQ(fetch(kHostPrivate, 9000, Side::kFar), "refused");
  EXPECT_EQ(fetch("127.0.0.1", 5004), "refused");
  EXPECT_EQ(run.out(), "http://127.0.0.1:9000\n");
}

TEST_P(Publish, ReachesAServerOnAnyAddressInside) {
  for (const std::string bind : {"TCP4-LISTEN:5004,bind=127.0.0.1", "TCP6-LISTEN:5004,bind=[::1]",
                                 "TCP4-LISTEN:5004,bind=198.18.0.2"}) {
    const Process run = serve({"--allow", "a.test", "-p", "0:5004"}, bind);
    ASSERT_TRUE(run.wait_for_out("\n"));
    const int port = std::stoi(run.out().substr(run.out().rfind(':') + 1));
    EXPECT_CONTAINS(run.err(), "published port 5004 on 127.0.0.1:" + std::to_string(port));
    EXPECT_EQ(fetch("127.0.0.1", port), "inside\n") << bind;
  }
}

TEST_P(Publish, AdmitsOnlyTheNamedPeers) {
  const Process run = serve(
      {"--net", "none", "-p", "0.0.0.0:9000:5004", "--publish-from", "10.9.0.8/29,10.9.0.53"});
  EXPECT_EQ(fetch(kHostPublic, 9000, Side::kFar), "");
  EXPECT_EQ(fetch("127.0.0.1", 9000), "");
  EXPECT_TRUE(run.wait_for_err("--publish-from 127.0.0.1"));
  EXPECT_LACKS(run.err(), "accepting connection");
  EXPECT_EQ(fetch(kHostPrivate, 9000, Side::kFar), "inside\n");
}

TEST_P(Publish, SaysWhenNoNamedPeerCanReachLoopback) {
  const auto said = [&](const std::string& port, const std::string& peers) {
    return sandboxed({"-p", port, "--publish-from", peers}, "true").err;
  };
  EXPECT_CONTAINS(said("9000:5004", "10.9.0.0/24"), "admits no loopback peer");
  EXPECT_EQ(said("9000:5004", "10.9.0.0/24,127.0.0.1"), "");
  EXPECT_EQ(said("0.0.0.0:9000:5004", "10.9.0.0/24"), "");
}

TEST_P(Publish, AHalfClosedUploadGetsItsReply) {
  const Process run = serve({"-p", "9000:5004"}, "TCP4-LISTEN:5004", "wc -c");
  Connection connection = dial("127.0.0.1", 9000);
  ASSERT_TRUE(connection.write(std::string().append(20'000'000, 'x')));
  connection.close_write();
  EXPECT_EQ(connection.read_to_end(), "20000000\n");
}

TEST_P(Publish, ManyClientsAtOnceAreServedAndLeaveNothingOpen) {
  Process run = spawn_sandboxed({"-p", "9000:5004"}, R"(python3 -uc '
import socket, sys
server = socket.create_server(("", 5004), backlog=512); print("ready")
for client in [server.accept()[0] for _ in range(300)]: client.sendall(client.recv(9)); client.close()
sys.stdin.read()')",
                                {.keep_stdin = true});
  ASSERT_TRUE(run.wait_for_out("ready")) << run.err();
  const auto open_files = [&] {
    return list_dir("/proc/" + std::to_string(run.pid()) + "/fd").size();
  };
  std::vector<Connection> clients;
  for (int i = 0; i < 300; ++i)
    clients.emplace_back(dial("127.0.0.1", 9000)).write(std::to_string(i));
  for (int i = 0; i < 300; ++i) ASSERT_EQ(clients[i].read_to_end(), std::to_string(i));
  EXPECT_GT(open_files(), 300);
  clients.clear();
  EXPECT_TRUE(wait_until([&] { return open_files() < 50; }));
}

TEST_P(Publish, WhatTheCommandSentLastIsDelivered) {
  Process run = spawn_sandboxed({"-p", "9000:5004"}, R"(python3 -uc '
import socket
server = socket.create_server(("", 5004)); print("ready")
server.accept()[0].sendall(b"x" * 8000000)')");
  ASSERT_TRUE(run.wait_for_out("ready")) << run.err();
  Connection connection = dial("127.0.0.1", 9000);
  EXPECT_EQ(connection.read_to_end().size(), 8'000'000);
  EXPECT_EQ(run.wait().status, 0);
  EXPECT_EQ(fetch("127.0.0.1", 9000), "refused");
}

TEST_P(Publish, TheUrlIsTheAddressThatClientsDial) {
  must("ip address add fe80::7/64 dev eth0 nodad", {.as = Caller::kRoot});
  set_dns("me.test", {{.addresses = {kHostPrivate6}}});
  EXPECT_EQ(url_with({"-p", "[::1]:9000:5004"}), "http://[::1]:9000\n");
  EXPECT_EQ(url_with({"-p", "::1:9000:5004"}), "http://[::1]:9000\n");
  EXPECT_EQ(url_with({"-p", "[fe80::7%eth0]:9000:5004"}), "http://[fe80::7%25eth0]:9000\n");
  EXPECT_LACKS(url_with({"-p", "0.0.0.0:9000:5004"}), "0.0.0.0");
  const Process run = serve({"-p", "me.test:9000:5004"});
  EXPECT_EQ(fetch(kHostPrivate6, 9000, Side::kFar), "inside\n");
  EXPECT_EQ(run.out(), "http://[" + kHostPrivate6 + "]:9000\n");
}

TEST_P(Publish, AWildcardsUrlAndAPacScriptFollowTheDefaultRoute) {
  const auto change = [&](const std::string& commands) { must(commands, {.as = Caller::kRoot}); };
  const auto expect_address = [&](const std::string& address) {
    EXPECT_EQ(url_with({"-p", "0.0.0.0:9000:5004"}), "http://" + address + ":9000\n");
    const std::string script = write_file(
        "proxy.pac", "function FindProxyForURL() { console.log(1); return myIpAddress() == '" +
                         address + "' ? 'DIRECT' : 'PROXY 127.0.0.1:9'; }");
    const Result result =
        sandboxed({"--upstream", "pac+file://" + script, "--allow", "a.test"}, "curl -sS a.test");
    EXPECT_EQ(result.out, "hello from a.test\n") << result;
  };
  change("ip address add 10.255.255.254/32 dev lo");
  expect_address(kHostPublic);
  change(
      "ip link add vpn type veth peer name far && ip link set far up && ip link set vpn up && "
      "ip address add 10.77.0.2/24 dev vpn && ip route add 0.0.0.0/1 dev vpn && "
      "ip route add 128.0.0.0/1 dev vpn");
  expect_address("10.77.0.2");
  change("ip link delete vpn && ip route delete default");
  expect_address(kHostPublic);
}

TEST_P(Publish, AnAdvertisedHostMustLeadToThePort) {
  set_dns("me.test", {{.addresses = {kHostPrivate, kHostPrivate6}}});
  const Args advertise = {"--advertise-host", "me.test", "-p"};
  EXPECT_EQ(url_with(advertise + Args{"me.test:9000:5004"}), "http://me.test:9000\n");
  EXPECT_CONTAINS(url_with(advertise + Args{"9000:5004"}), "cannot advertise me.test: it leads to");
  EXPECT_CONTAINS(url_with(advertise + Args{"0:5004"}),
                  "replace that port's --publish with --publish me.test:0:5004");
  EXPECT_CONTAINS(url_with(advertise + Args{"0.0.0.0:9000:5004"}), "it leads to " + kHostPrivate6);
  EXPECT_CONTAINS(url_with({"--advertise-host", "missing.test", "-p", "9000:5004"}),
                  "missing.test doesn't resolve");
  EXPECT_EQ(url_with({"--advertise-host", "balancer.test", "-p", "9000:5004"}),
            "http://balancer.test:9000\n");
  EXPECT_EQ(url_with({"--advertise-host", "localhost", "-p", "9000:5004"}),
            "http://localhost:9000\n");
}

TEST_P(Publish, AControlPlaneReachesTheUrlThatTheWorkspaceRegisters) {
  set_address("me.test", kHostPrivate);
  const Process run = spawn_sandboxed(
      {"-p", "me.test:0:5004", "--advertise-host", "me.test", "--allow-private", "private.test"},
      "echo inside > page; python3 -m http.server 5004 & until curl -sf localhost:5004/page; do "
      "sleep 0.05; done;"
      "curl -sS -d $CORDON_URL_5004 http://private.test/register; wait");
  ASSERT_TRUE(run.wait_for_out("hello from private.test")) << run.err();
  EXPECT_EQ(must("curl -sS " + requests().at(0).body + "/page", {.side = Side::kFar}), "inside\n");
}

TEST_P(Publish, APortThatCannotBeBoundStopsTheLaunch) {
  set_address("everywhere.test", "0.0.0.0");
  serve_host(9000, http());
  EXPECT_CONTAINS(url_with({"-p", "9000:5004"}), "choose another host port");
  EXPECT_CONTAINS(url_with({"-p", kPublic + ":9001:5004"}), "name an address of this machine");
  EXPECT_CONTAINS(url_with({"-p", "everywhere.test:9001:5004"}), "wildcard");
  EXPECT_EQ(url_with({"-p", "9001:5004"}), "http://127.0.0.1:9001\n");
}

}  // namespace
}  // namespace cordon::lab
