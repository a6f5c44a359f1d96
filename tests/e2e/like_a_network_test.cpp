// What programs expect of any network: plausible addresses, records, refusals and dead peers.

#include <csignal>
#include <memory>
#include <mutex>

#include "e2e/gateway_fixture.hpp"

namespace cordon::lab {
namespace {

using namespace std::string_literals;

using LikeANetwork = EachCaller;
LAB_FOR_EACH_CALLER(LikeANetwork);

/// Prints what a program's own SSRF guard makes of each name.
std::string guard_on(const std::string& names) {
  return with_sockets(R"(
import ipaddress
for name in ')" + names +
                      R"('.split():
    found = [ipaddress.ip_address(entry[4][0]) for entry in socket.getaddrinfo(name, 80)]
    passes = all(a.is_global and not (a.is_private or a.is_reserved) for a in found)
    print('public' if passes else 'private', end=' ')
)");
}

TEST_P(LikeANetwork, AProgramsOwnGuardAcceptsPublicNames) {
  for (const Args& flags : {Args{"--net", "public"}, Args{"--allow", "*.test"}}) {
    const Result result = sandboxed(flags, guard_on("a.test v6.test dual.test"));
    EXPECT_EQ(result.out, "public public public ") << result;
  }
  EXPECT_TRUE(queries().empty());
}

TEST_P(LikeANetwork, ANameThatCanLeadToAPrivateAddressLooksPrivate) {
  const Args flags = {"--net", "public", "--deny", "evil.test", "--allow-private"};
  const std::string script = guard_on("a.test private.test");
  EXPECT_EQ(sandboxed(flags + Args{"private.test"}, script).out, "public private ");
  EXPECT_EQ(sandboxed(flags + Args{kPrivate + ":80"}, script).out, "public private ");
  EXPECT_NE(sandboxed(flags + Args{kPrivate + ":80"}, "getent hosts evil.test").status, 0);
  EXPECT_FALSE(was_looked_up("evil.test"));
}

TEST_P(LikeANetwork, AGivenRangeHoldsEveryName) {
  for (const std::string start : {"198.18.0.", "100.96.0."}) {
    const Result result = sandboxed({"--net", "public", "--synthetic-range", start + "0/15"},
                                    "curl -sSo /dev/null -w '%{remote_ip}' a.test");
    EXPECT_EQ(result.out, start + "3") << result;
  }
}

TEST_P(LikeANetwork, PublicLookingAddressesKeepDeniesTheGuardAndNameBinding) {
  const Result result = sandboxed({"--net", "public", "--deny", "a.test:8080,0.0.0.0/2:8443"},
                                  "curl -s a.test a.test:8080 https://a.test:8443 private.test; "
                                  "curl -s --connect-to b.test:443:a.test:443 https://b.test");
  EXPECT_EQ(result.out, "hello from a.test\n") << result;
  EXPECT_CONTAINS(result.err, "blocked a.test:8080 (denied by a rule)");
  EXPECT_CONTAINS(result.err, "blocked a.test:8443 (denied by a rule: " + kPublic);
  EXPECT_CONTAINS(result.err, "blocked private.test:80 (private address");
  EXPECT_CONTAINS(result.err, "the request names another host");
  EXPECT_EQ(requests().size(), 1);
}

TEST_P(LikeANetwork, AClientThatAsksForKeepAliveNoticesADeadPeerAndOthersWait) {
  Process sandbox = spawn_sandboxed({"--allow", "a.test:7000"}, with_sockets(R"(
patient, watchful = dial('a.test', 7000), dial('a.test', 7000)
for s in patient, watchful: s.send(b'x'); s.recv(1)
watchful.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
for option in socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL: watchful.setsockopt(6, option, 1)
print('connected')
print(rest(watchful))
patient.send(b'still here')
print(patient.recv(99).decode())
)"));
  ASSERT_TRUE(sandbox.wait_for_out("connected\n")) << sandbox.err();
  const Options far{.as = Caller::kRoot, .side = Side::kFar};
  must("ip route add blackhole " + kHostPublic, far);
  ASSERT_TRUE(sandbox.wait_for_out("<reset>\n")) << sandbox.err();
  must("ip route del blackhole " + kHostPublic, far);
  EXPECT_EQ(sandbox.wait().out, "connected\n<reset>\nstill here\n");
}

TEST_P(LikeANetwork, ConnectFailsUntilAnAllowedPrivateServiceListens) {
  write_file("attempts", with_sockets(R"(
for host in '127.0.0.1', '::1', 'localhost', 'private.test', 'fd00:1ab::10':
    print(attempt(host, 5432), end=' ')
print()
)"));
  Process sandbox = spawn_sandboxed(
      {"--allow-private", "localhost:5432,private.test:5432,[fd00:1ab::10]:5432"},
      "sh attempts; read x; sh attempts; curl -sS localhost:5432", {.keep_stdin = true});
  ASSERT_TRUE(sandbox.wait_for_out("\n")) << sandbox.err();
  EXPECT_EQ(sandbox.out(), "refused refused refused refused refused \n");
  serve_host(5432, http());
  serve_far(5432, http());
  sandbox.write("\n");
  const Result result = sandbox.wait();
  EXPECT_CONTAINS(result.out,
                  "\nconnected connected connected connected connected \nhello from localhost\n");
  EXPECT_CONTAINS(result.err, "cannot reach localhost:5432");
  EXPECT_EQ(arrivals().size(), 6) << "the server sees no connection but the command's";
}

TEST_P(LikeANetwork, TheHostsLoopbackNamesLeadToTheSandboxsOwn) {
  std::string hosts = "127.0.0.1 localhost\n";
  for (int n = 0; n < 100'000; ++n) {
    hosts += "0.0.0.0 ad" + std::to_string(n) + ".test\n";
    if (n == 50'000) hosts += " 127.0.0.1\tApp.test api.test # old.test\r\n::1 six.test\r\n";
  }
  write_etc("hosts", hosts + kPrivate + " office.test\n");
  const std::string script = with_sockets(R"(
server = socket.create_server(('::', 3000), family=socket.AF_INET6, dualstack_ipv6=True)
for name in 'app', 'api', 'six', 'old', 'office', 'ad7': print(attempt(name + '.test', 3000), end=' ')
)");
  for (const char* mode : {"allowlist", "none"}) {
    EXPECT_EQ(sandboxed({"--net", mode}, script).out,
              "connected connected connected unknown unknown unknown ");
  }
  EXPECT_TRUE(
      sandboxed({"--net", "public"}, script).out.starts_with("connected connected connected"));
  EXPECT_FALSE(was_looked_up("app.test"));
  serve_host(3000, http());
  EXPECT_EQ(sandboxed({"--allow-private", "app.test:3000"}, "curl -sS app.test:3000").out,
            "hello from app.test\n");
}

TEST_P(LikeANetwork, OnlyAServerThatNobodyCanReachIsPointedOut) {
  Process sandbox =
      spawn_sandboxed({"-p", "3001", "--allow-private", "localhost:3002"}, with_sockets(R"(
import time
servers = [socket.create_server(('127.0.0.1', port)) for port in (0, 3001, 3003, 3004)]
dial('127.0.0.1', 3003).close()
time.sleep(50)
)"));
  ASSERT_TRUE(sandbox.wait_for_err("add -p 3004\n")) << sandbox.err();
  sandbox.signal(SIGTERM);
  EXPECT_EQ(count_of(sandbox.wait().err, "only inside the sandbox"), 1);
}

TEST_P(LikeANetwork, TheTableOfSocketsIsNotReadUntilAServerAppears) {
  const std::string log = scratch() + "/calls";
  const std::string script = with_sockets(R"(
import os, time
connection = dial('a.test', 7000)
while not os.path.exists('serve'): time.sleep(0.05)
server = socket.create_server(('127.0.0.1', 3004))
connection.close()
while os.path.exists('serve'): time.sleep(0.05)
)");
  Process sandbox = spawn({"strace", "-o", log, "-e", "trace=openat2", cordon_path(), "run",
                           "--allow", "a.test:7000", "--", "sh", "-c", script});
  ASSERT_TRUE(wait_until([&] { return count_of(read_file(log), "1/net/snmp") >= 2; }));
  EXPECT_LACKS(read_file(log), "1/net/tcp");
  write_file("serve", "");
  EXPECT_TRUE(sandbox.wait_for_err("add -p 3004\n")) << sandbox.err();
  EXPECT_CONTAINS(read_file(log), "1/net/tcp");
  must("rm serve");
  EXPECT_EQ(sandbox.wait().status, 0);
}

TEST_P(LikeANetwork, AServerThatMovesToALowPortIsOfferedAFlagThatWorks) {
  must("cordon start box --allow-private localhost:3002");
  Process command = spawn({"cordon", "exec", "box", "sh", "-c", with_sockets(R"(
import os, time
server = socket.create_server(('127.0.0.1', 3004))
while not os.path.exists('move'): time.sleep(0.05)
server.close()
server = socket.create_server(('127.0.0.1', 80))
time.sleep(20)
)")});
  ASSERT_TRUE(command.wait_for_err("add -p 3004 when you start the sandbox\n")) << command.err();
  write_file("move", "");
  const std::string ports = GetParam() == Caller::kRoot ? "80" : "8080:80";
  EXPECT_TRUE(command.wait_for_err("add -p " + ports + " when")) << command.err();
  must("cordon stop box");
  EXPECT_EQ(cordon({"run", "-p", ports, "true"}).status, 0);
}

TEST_P(LikeANetwork, AServerMayListenOnALowPortOfTheSandboxButNotOfTheHost) {
  const std::string serve = with_sockets("socket.create_server(('127.0.0.1', 80)); print('up')");
  EXPECT_EQ(sandboxed({"--net", "none"}, serve).out, "up\n");
  EXPECT_EQ(sandboxed({"--allow", "a.test"}, serve).out, "up\n");
  EXPECT_CONTAINS(sandboxed({"--net", "host"}, serve).err, "Permission denied");
}

TEST_P(LikeANetwork, ANestedSandboxIsNamedOnce) {
  const std::string script = "bwrap --ro-bind / / true || bwrap --ro-bind / / true";
  for (const char* profile : {"chromium", "strict"}) {
    const Result result = sandboxed({"--seccomp", profile}, script);
    EXPECT_NE(result.status, 0);
    EXPECT_EQ(count_of(result.err, "turn its own sandbox off"), 1) << result;
  }
  EXPECT_LACKS(sandboxed({}, "unshare --user --net false").err, "sandbox");
}

/// The host's name server answers every question with the same records.
class DnsRecords : public Lab {
 protected:
  void answer_with(const Args& records) {
    write_etc("resolv.conf", "nameserver 127.0.0.1\noptions use-vc\n");
    serve_host(53, [records, log = log_](Connection& client) {
      const std::string query = client.read(static_cast<unsigned char>(client.read(2).at(1)));
      const std::string question = query.substr(12, query.find('\0', 12) + 5 - 12);
      const std::lock_guard lock(log->mutex);
      log->questions += question;
      std::string reply =
          query.substr(0, 2) + "\x81\x80\0\1"s + number(records.size()) + "\0\0\0\0"s + question;
      for (const std::string& data : records) {
        reply += "\xc0\x0c" + question.substr(question.size() - 4) + "\0\0\0\1"s +
                 number(data.size()) + data;
      }
      client.write(number(reply.size()) + reply);
    });
  }

  std::string questions() {
    const std::lock_guard lock(log_->mutex);
    return log_->questions;
  }

  static std::string number(std::size_t value) {
    return {static_cast<char>(value >> 8), static_cast<char>(value)};
  }

 private:
  struct Log {
    std::mutex mutex;
    std::string questions;
  };
  std::shared_ptr<Log> log_ = std::make_shared<Log>();
};

TEST_F(DnsRecords, SrvLeadsToAHostThatNeedsItsOwnRule) {
  // The target ends in a pointer to "a.test" in the question.
  answer_with({number(1) + number(2) + number(27017) + "\5shard\xc0\x1a"});
  const Result result = sandboxed(
      {"--allow", "a.test"}, "dig +short SRV _MongoDB._tcp.A.test; getent ahosts shard.a.test");
  EXPECT_EQ(result.out, "1 2 27017 shard.a.test.\n") << result;
  EXPECT_CONTAINS(result.err, "blocked shard.a.test");
  EXPECT_EQ(questions(), "\x08_mongodb\4_tcp\1a\4test\0\0\x21\0\1"s);
}

TEST_F(DnsRecords, LongTextComesOverTcp) {
  answer_with(Args(20, "\xc8" + std::string(200, 'x')));
  const Result result = sandboxed({"--allow", "a.test"}, R"(node -e '
      require("dns").resolveTxt("a.test", (error, texts) => console.log(error, texts.length))')");
  EXPECT_EQ(result.out, "null 20\n") << result;
}

TEST_F(DnsRecords, LabelsOfTheCommandsChoosingStayInside) {
  answer_with({"\2hi"});
  const std::string script =
      "for name in _secret._tcp.a _secret.a secret.a _mongodb._tcp.b _http._tcp.a; do "
      "dig +short TXT $name.test; done; dig +short TYPE999 a.test; dig +short CH TXT a.test";
  const Result blocked = sandboxed({"--allow", "a.test"}, script);
  EXPECT_EQ(blocked.out, "");
  EXPECT_CONTAINS(blocked.err, "--allow _secret._tcp.a.test");
  EXPECT_EQ(sandboxed({"--net", "public", "--deny", "a.test"}, "dig +short TXT _x.a.test").out, "");
  EXPECT_EQ(questions(), "");
  EXPECT_EQ(sandboxed({"--allow", "_secret._tcp.a.test"}, script).out, "\"hi\"\n");
  EXPECT_EQ(sandboxed({"--allow", "a.test"}, "dig +short TXT a.test").out, "\"hi\"\n");
}

TEST_F(DnsRecords, AMalformedAnswerIsAFailure) {
  answer_with({number(0xff00) + number(2) + number(3) + "\4$(x)\4test\0"s});
  for (const std::string type : {"SRV", "TXT", "MX"}) {
    EXPECT_CONTAINS(sandboxed({"--allow", "a.test"}, "dig " + type + " a.test").out, "SERVFAIL");
  }
}

}  // namespace
}  // namespace cordon::lab
