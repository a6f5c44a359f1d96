// What the inspector refuses, and what it keeps to itself.

#include <csignal>

#include <nlohmann/json.hpp>

#include "e2e/inspected_origin.hpp"

namespace cordon::lab {
namespace {

using InspectorGuard = InspectedOrigin;

const std::string kStatus = " -o /dev/null -w '%{http_code} ' ";

TEST_F(InspectorGuard, OnlyTheNamedFieldsAreSwapped) {
  const Result result = inside(
      "u=https://a.test:9442; curl -sS -H \"X-Other: $KEY\" -d $KEY $u/mirror?$KEY | grep -c $KEY; "
      "get -X TRACE $u; get -H X-HTTP-Method-Override:trace $u");
  EXPECT_TRUE(result.out.starts_with("1\ncordon: blocked")) << result;
  EXPECT_EQ(lines_of(heads()).size(), 1);
  EXPECT_LACKS(heads(), kKey);
  EXPECT_CONTAINS(result.err, "--secret-header KEY=x-other");

  inside("u=https://a.test:9442; curl -sS -u $KEY: $u; curl -sS -u me:$KEY -H X-Api-Key:$KEY $u");
  EXPECT_CONTAINS(heads(), must("printf " + kKey + ": | base64 -w0"));
  EXPECT_CONTAINS(heads(), must("printf me:" + kKey + " | base64 -w0"));
  EXPECT_CONTAINS(heads(), R"("x-api-key":")" + kKey);
}

TEST_F(InspectorGuard, AnExclusiveSecretAdmitsNoOtherCredential) {
  const std::string profile =
      write_file(scratch() + "/p.json", R"({"version": 1, "secrets": [{"name": "KEY",
          "to": ["a.test:9441"], "exclusive": true}]})");
  const Result result =
      inside("try() { curl -sS" + kStatus +
                 "\"$@\" https://a.test:9441; }; try; try -u me:$KEY; "
                 "try -H \"Authorization: token $KEY\"; try -H 'Authorization: token theirs'; "
                 "try -u me:$KEY -H X_Api_Key:theirs; try -u ghp_theirs0123456789abcdef:$KEY",
             {"--profile", profile});
  EXPECT_EQ(result.out, "200 200 200 403 403 403 ") << result;
  EXPECT_EQ(lines_of(heads()).size(), 3);
}

TEST_F(InspectorGuard, ARefusalNamesTheFlagAndNoRecordHoldsAPath) {
  const Result result = inside(
      "u=https://a.test:9442; get $u/open/first-path?a-query $u/open/b; get $u/second-path; "
      "for more in -XPUT -HX-HTTP-Method-Override:PUT -HX-Original-URL:/b; do get $more" +
          kStatus + "$u/open/; done",
      {"--secret", "KEY@GET https://a.test:9442/open/", "--report", "../report.json"});
  EXPECT_CONTAINS(result.out, "--secret 'KEY@GET https://a.test:9442/second-path'");
  EXPECT_TRUE(result.out.ends_with("403 403 400 ")) << result;
  EXPECT_CONTAINS(result.err, "cordon: blocked a.test:9442 (path not listed)");
  EXPECT_EQ(lines_of(heads()).size(), 2);

  auto report = nlohmann::json::parse(read_file("../report.json"));
  EXPECT_EQ(report["secrets"], nlohmann::json::parse(R"([{"name": "KEY", "uses": 2}])"));
  EXPECT_EQ(report["network"][0]["inspected"], true);
  report.erase("command");
  for (const std::string& text : {kKey, std::string("first-path"), std::string("second-path")}) {
    EXPECT_LACKS(report.dump() + result.err, text);
  }
}

TEST_F(InspectorGuard, EveryNameMustBeTheOneThatWasDialled) {
  const Result result = inside("node client.cjs names 9442; get --http1.1 -HHost:b.test" + kStatus +
                               "https://a.test:9441; "
                               "get -k --connect-to ::a.test: https://b.test:9441");
  EXPECT_EQ(result.out, "200\n403\n403\n200\n403 ") << result;
  EXPECT_CONTAINS(result.err, "access denied");
  EXPECT_EQ(lines_of(heads()).size(), 2);
}

TEST_F(InspectorGuard, AnOriginWithABadCertificateGetsNoRequest) {
  const Result wrong_name = inside("get https://b.test:9441", {"--secret", "KEY@b.test:9441"});
  EXPECT_CONTAINS(wrong_name.out, "hostname mismatch");
  const Result untrusted =
      sandboxed(bound(), kGet + "get https://a.test:9442", {.env = {{"KEY", kKey}}});
  EXPECT_CONTAINS(untrusted.err, "its certificate failed the check: self-signed");
  EXPECT_EQ(heads(), "");
  // The system's roots count beside those of SSL_CERT_FILE.
  EXPECT_EQ(inside("get https://b.test", {"--secret", "KEY@b.test"}).out, "hello from b.test\n");
}

TEST_F(InspectorGuard, ItsCertificatesAreStrictAndADistrustfulClientIsNamed) {
  must("cp " + origin_ + "/cert.pem other.pem");
  const Result result = inside(
      "openssl s_client -connect a.test:9441 </dev/null 2>/dev/null > leaf.pem; "
      "for days in -1 300; do openssl verify -x509_strict -purpose sslserver -verify_hostname "
      "a.test -attime $(($(date +%s) + days * 86400)) -CAfile $SSL_CERT_FILE leaf.pem; done; "
      "get --cacert other.pem https://a.test:9441");
  EXPECT_EQ(result.out, "leaf.pem: OK\nleaf.pem: OK\n") << result;
  EXPECT_CONTAINS(result.err, "the client refused cordon's CA");
}

TEST_F(InspectorGuard, BadInputIsRefusedAndTheNextRequestPasses) {
  const Result result = inside(
      "for how in badFrame manyStreams manyResets headerBomb; do node client.cjs $how 9442; done; "
      "for fields in 'Content-Length: 1\\r\\nTransfer-Encoding: chunked' \"X: $(printf %070000d "
      "0)\";"
      "do printf \"POST /ambiguous HTTP/1.1\\r\\nHost: a.test\\r\\n$fields\\r\\n\\r\\n\" | "
      "openssl s_client -quiet -connect a.test:9441 2>/dev/null | head -1; done; "
      "get https://a.test:9442");
  EXPECT_EQ(result.out,
            "GOAWAY 6\nGOAWAY 1\nGOAWAY 11\nGOAWAY 11\nHTTP/1.1 400 Bad Request\r\n"
            "HTTP/1.1 400 Bad Request\r\nhello over HTTP/2.0\n")
      << result;
  EXPECT_CONTAINS(result.err, "malformed or ambiguous request");
  EXPECT_LACKS(heads(), "/ambiguous");
}

TEST_F(InspectorGuard, ConnectionsPastItsLimitAreClosedUntilOthersEnd) {
  write_file("many.py", R"(
import socket, ssl
context = ssl.create_default_context()
def dial():
    try: return context.wrap_socket(socket.create_connection(('a.test', 9441)), server_hostname='a.test')
    except OSError: return None
held = list(iter(dial, None))
print(len(held))
held.clear()
while not dial(): pass
)");
  const Result result = run(
      Args{"prlimit", "--nofile=150", "cordon", "run"} + bound() + Args{"--", "python3", "many.py"},
      outside());
  EXPECT_EQ(result.out, "50\n") << result;
  EXPECT_EQ(result.status, 0);
  EXPECT_CONTAINS(result.err, "too many inspected connections");
}

TEST_F(InspectorGuard, AFilesValueRotatesUnderOnePlaceholder) {
  const std::string file = write_file(scratch() + "/key", "first-value-0123456789\n");
  Options options = outside();
  options.keep_stdin = true;
  Process sandbox = spawn_sandboxed(
      bound() + Args{"--secret-file", "KEY=" + file},
      kGet + "get https://a.test:9441; read go; get https://a.test:9441/echo", options);
  ASSERT_TRUE(sandbox.wait_for_out("hello")) << sandbox.err();
  must("echo second-and-longer-value-0123456789 > ../new; mv ../new " + file);
  sandbox.write("\n");
  const Result result = sandbox.wait();
  EXPECT_CONTAINS(result.out, "Bearer <placeholder>");
  EXPECT_CONTAINS(heads(), "Bearer first-value-0123456789");
  EXPECT_CONTAINS(heads(), "Bearer second-and-longer-value-0123456789");
}

using InspectorProcess = EachCallerOf<InspectedOrigin>;
LAB_FOR_EACH_CALLER(InspectorProcess);

TEST_P(InspectorProcess, IsConfinedHoldsTheSecretAloneAndTakesTheSandboxWithIt) {
  Process sandbox = spawn_sandboxed(
      bound(), kGet + "get https://a.test:9442/echo; echo ready; sleep 99", outside());
  ASSERT_TRUE(sandbox.wait_for_out("ready")) << sandbox.err();
  const pid_t inspector = pid_of("cordon-inspector");
  const std::string proc = "/proc/" + std::to_string(inspector);
  for (const char* line : {"Seccomp:\t2", "NoNewPrivs:\t1", "CapBnd:\t0000000000000000"}) {
    EXPECT_CONTAINS(must("cat " + proc + "/status"), line);
  }
  EXPECT_CONTAINS(must("grep core " + proc + "/limits | tr -s ' '"), "size 0 0");
  for (const ProcessInfo& process : processes()) EXPECT_LACKS(process.command, kKey);

  const auto remembers = [&](const std::string& name) {
    return must("python3 - " + std::to_string(pid_of(name)) + R"( <<'END'
import os, sys
found, memory = False, open(f'/proc/{sys.argv[1]}/mem', 'rb', 0)
for line in open(f'/proc/{sys.argv[1]}/maps'):
    start, end = (int(x, 16) for x in line.split()[0].split('-'))
    if line.split()[1].startswith('rw') and end - start < 1 << 28:
        found |= os.environb[b'KEY'] in os.pread(memory.fileno(), end - start, start)
print(found, end='')
END)",
                {.env = {{"KEY", kKey}}, .as = Caller::kRoot});
  };
  if (have_root()) {
    EXPECT_EQ(remembers("cordon-inspector"), "True");
    EXPECT_EQ(remembers("cordon-gateway"), "False");
    EXPECT_EQ(remembers("cordon-init"), "False");
  }
  // The caller can't read it, and so neither can a core dump.
  if (caller() == Caller::kUser) {
    EXPECT_NE(sh("cat " + proc + "/environ").status, 0);
  }

  ::kill(inspector, SIGKILL);
  const Result result = sandbox.wait();
  EXPECT_EQ(result.status, 125);
  EXPECT_CONTAINS(result.err, "the inspector has died, so the sandbox was ended");
  EXPECT_LACKS(result.err, "gateway");
}

}  // namespace
}  // namespace cordon::lab
