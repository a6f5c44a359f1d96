// What passes through the inspector: each version of HTTP on each side, and git.

#include <atomic>
#include <thread>

#include "e2e/company_network.hpp"
#include "e2e/inspected_origin.hpp"

namespace cordon::lab {
namespace {

using Inspected = InspectedOrigin;

/// Runs `body` for each version on each side, with $v for curl and $u for the origin.
std::string each_way(const std::string& body) {
  return "for v in --http1.1 --http2; do for u in https://a.test:9441 https://a.test:9442; do " +
         body + "; done; done";
}

std::string four_times(const std::string& text) { return text + text + text + text; }

TEST_F(Inspected, EitherVersionMeetsEitherVersion) {
  const Result result = inside(each_way("get $v -w '%{http_version}\\n' $u/@scope%2fname?a=%2E"));
  EXPECT_EQ(result.out,
            "hello over HTTP/1.1\n1.1\nhello over HTTP/2.0\n1.1\n"
            "hello over HTTP/1.1\n2\nhello over HTTP/2.0\n2\n")
      << result;
  EXPECT_EQ(count_of(heads(), "Bearer " + kKey), 4);
  EXPECT_EQ(count_of(heads(), "GET /@scope%2fname?a=%2E "), 4);
  EXPECT_EQ(count_of(heads(), R"("accept-encoding":"identity")"), 4);
}

TEST_F(Inspected, BodiesArriveWholeAlsoInParallel) {
  const Result result = inside(
      "head -c 3000000 /dev/urandom > big; " +
      each_way("curl -sS $v --data-binary @big $u/mirror | cmp - big && "
               "curl -sS $v -H Expect:100-continue --expect100-timeout 99 -T - $u/sink < big && "
               "curl -sS $v --no-progress-meter -Z $u/[1-60] | grep -c hello"));
  EXPECT_EQ(result.out, four_times("received 3000000\n60\n")) << result;
}

TEST_F(Inspected, AConnectionOutlastsBodilessAnswersAndItsOrigin) {
  const Result result = inside(each_way(
      "curl -sS $v -w '%{http_code}:%{num_connects} ' $u/status/204 $u/status/304 $u/hangup "
      "$u/status/404 --next $v -I -o /dev/null -w '%{http_code}:%{num_connects}\\n' $u/; "
      "curl -sS $v -i $u/hints | grep -c -e ' 103' -e hinted; curl -s $v $u/cut >&2 || echo cut"));
  EXPECT_EQ(result.out, four_times("204:1 304:0 bye\n200:0 404:0 200:0\n2\ncut\n")) << result;
}

TEST_F(Inspected, AnEventArrivesBeforeItsStreamEnds) {
  const Result result = inside(
      each_way("curl -sSN $v $u/events | { read a; echo $a; curl -sS $u/release; grep last; }"));
  EXPECT_EQ(result.out, four_times("data: first\ndata: last\n")) << result;
}

TEST_F(Inspected, CookiesStayApartAltSvcGoesAndNoRedirectIsFollowed) {
  const Result result = inside(each_way("get $v -i $u/fields | tr -d '\\r' | tr A-Z a-z"));
  EXPECT_EQ(count_of(result.out, "set-cookie: a=1\nset-cookie: b=2\n"), 4) << result;
  EXPECT_LACKS(result.out, "alt-svc");
  EXPECT_LACKS(heads(), "/moved");
}

TEST_F(Inspected, AnEchoedKeyComesBackAsThePlaceholder) {
  const Result result = inside(each_way(
      "get $v -D fields $u/echo > body; head -1 body; grep -c \"Bearer $KEY\" fields; "
      "for line in $(tail -3 body); do echo $line | base64 -d | grep -ac $(echo $KEY | cut -c2-40);"
      "done; get $v $u/gzip; echo; curl -sS $v -u me:$KEY $u/echo | head -1 | cut -c7- | "
      "base64 -d | sed s/$KEY/-/; echo"));
  EXPECT_EQ(result.out,
            four_times("Bearer <placeholder>\n2\n1\n1\n1\nBearer <placeholder>\nme:-\n"))
      << result;
}

TEST_F(Inspected, ABodyThatCannotBeSearchedIsWithheld) {
  const Result result = inside(each_way("get $v -w '%{http_code}\\n' $u/br"));
  EXPECT_EQ(count_of(result.out, "can't be searched for secrets)\n502\n"), 4) << result;
  EXPECT_CONTAINS(result.err, "compressed with br");
}

TEST_F(Inspected, GrpcKeepsItsPaceAndItsTrailers) {
  const Result result = inside("node client.cjs grpc 9442; node client.cjs grpc 9441");
  const std::string call = "one\nghp\n0 Bearer <placeholder>\n";
  EXPECT_EQ(result.out, call + call) << result;
  EXPECT_EQ(count_of(heads(), R"("te":"trailers")"), 2);
}

TEST_F(Inspected, AWebSocketIsSwappedAndScrubbed) {
  const Result result = inside("node client.cjs websocket1 9441; node client.cjs websocket2 9441");
  const std::string talk = "Bearer <placeholder>\nhi ghp\n";
  EXPECT_EQ(result.out, talk + talk) << result;
  EXPECT_EQ(count_of(heads(), kKey), 2);
  EXPECT_LACKS(heads(), "permessage-deflate");
}

TEST_F(Inspected, AStalledReaderCostsNoMemoryAndItsEndReachesTheOrigin) {
  Options options = outside();
  options.keep_stdin = true;
  Process sandbox = spawn_sandboxed(
      bound(),
      each_way("curl -s $v $u/endless | { head -c 30000000; sleep 0.3; } | wc -c") + "; cat",
      options);
  ASSERT_TRUE(sandbox.wait_for_out(four_times("30000000\n"))) << sandbox.err();
  EXPECT_TRUE(wait_until([&] { return count_of(heads(), "endless closed") == 4; }));
  EXPECT_LT(proc_figure(pid_of("cordon-inspector"), "status", "VmHWM:"), 40 << 10);
}

TEST_F(Inspected, AnUploadOutlastsTheCommandOrItsCutIsNamed) {
  const auto upload_to = [&](int port, int size) {
    const std::string number = std::to_string(port);
    return inside("python3 -c \"import socket; s = socket.create_connection(('a.test', " + number +
                      ")); s.settimeout(2); s.sendall(b'PUT / HTTP/1.1\\r\\nContent-Length: " +
                      std::to_string(size) + "\\r\\n\\r\\n' + bytes(" + std::to_string(size) +
                      "))\"",
                  {"--secret", "KEY@http://a.test:" + number + "/"});
  };
  const auto received = std::make_shared<std::atomic<std::size_t>>(0);
  const int slow = serve_far(0, [received](Connection& client) {
    client.read_through("\r\n\r\n");
    for (std::size_t count = 1; count > 0; *received += count) {
      count = client.read(64 << 10).size();
      std::this_thread::sleep_for(20ms);
    }
  });
  const Result delivered = upload_to(slow, 6'000'000);
  EXPECT_LACKS(delivered.err, "cut short");
  EXPECT_TRUE(wait_until([&] { return *received == 6'000'000; })) << *received << delivered;

  const int deaf = serve_far(
      0, [received](Connection& /*client*/) { wait_until([&] { return *received == 0; }); });
  EXPECT_CONTAINS(upload_to(deaf, 1'000'000).err, "was cut short");
  *received = 0;
}

TEST_F(Inspected, EveryWayInLeadsThere) {
  const Result result = inside(
      "for u in https://a.test:9442 http://a.test:9080; do get --noproxy '*' $u; get $u; "
      "get -p $u; get -x socks5h://198.18.0.1:1080 $u; done",
      {"--proxy-env", "--secret", "KEY@" + kHttp2 + ",http://a.test:9080/"});
  EXPECT_EQ(count_of(result.out, "hello"), 8) << result;
  EXPECT_EQ(count_of(heads(), kKey), 8);
}

using InspectedBehindAProxy = CompanyNetwork;

TEST_F(InspectedBehindAProxy, TheSecretGoesThroughIt) {
  start_squid();
  cut_direct_route();
  const Result result =
      sandboxed({"--upstream", "http://" + kSquid, "--secret", "KEY@a.test,http://a.test/"},
                "curl -sSZ --no-progress-meter -H \"X-Api-Key: $KEY\" https://a.test/[1-3] "
                "http://a.test/",
                {.env = {{"KEY", "the-real-value-0123"}}});
  ASSERT_EQ(requests().size(), 4) << result;
  for (Request& request : requests())
    EXPECT_EQ(request.headers["x-api-key"], "the-real-value-0123");
  EXPECT_TRUE(squid_logs("CONNECT"));
}

class InspectedGit : public InspectedOrigin {
 protected:
  InspectedGit() {
    must(
        "git init -q --bare -b main app.git; git init -q --bare other.git; git clone -q app.git w;"
        "cd w; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m first; "
        "git push -q origin HEAD:main HEAD:agent/old; "
        "git -C ../app.git config receive.advertisePushOptions true",
        {.cwd = origin_});
  }

  Result in_clone(const std::string& branches, const std::string& script) {
    return inside("git clone -q " + url_ + " app && cd app && git config user.name a && " +
                      "git config user.email a@b && git commit -q --allow-empty -m next && " +
                      script,
                  {"--secret", "KEY@git+" + url_ + branches});
  }
  std::string refs() {
    return must("git -C app.git for-each-ref --format='%(refname) %(subject)'", {.cwd = origin_});
  }

  const std::string url_ = "https://" + kHttp2 + "/git/app.git";
};

TEST_F(InspectedGit, PushesReachOnlyMatchingBranches) {
  const Result result = in_clone(
      "#agent/*",
      "git push -q origin HEAD:agent/new && echo pushed; git tag v1; for what in HEAD:main v1 "
      ":agent/old 'HEAD:agent/two HEAD:main' '-o merge HEAD:agent/three'; do "
      "git push -q origin $what || echo refused; done; git ls-remote https://a.test:9442"
      "/git/other.git || echo unread");
  EXPECT_EQ(result.out, "pushed\nrefused\n" + four_times("refused\n") + "unread\n") << result;
  EXPECT_EQ(refs(),
            "refs/heads/agent/new next\nrefs/heads/agent/old first\nrefs/heads/main first\n");
  EXPECT_CONTAINS(result.err, "[remote rejected] HEAD -> main (cordon: blocked");
  EXPECT_CONTAINS(result.err, "/git/app#main");
  EXPECT_CONTAINS(heads(), "Basic " + must("printf x-access-token:" + kKey + " | base64 -w0"));
}

TEST_F(InspectedGit, ALargeOrCompressedPushIsHeldToTheRuleToo) {
  const Result result = in_clone(
      "#agent/*",
      "head -c 3000000 /dev/urandom > big; git add big; git commit -qm big; "
      "git push -q origin HEAD:main || echo refused; git push -q origin HEAD:agent/big; "
      "for ref in agent/ other/; do printf '006a%040d %040d refs/heads/%sabc0000' 0 1 $ref | "
      "gzip | curl -sS -o /dev/null -w '%{http_code}\\n' --data-binary @- "
      "-H Content-Encoding:gzip " +
          url_ + "/git-receive-pack; done");
  EXPECT_EQ(result.out, "refused\n200\n403\n") << result;
  EXPECT_EQ(refs(),
            "refs/heads/agent/big big\nrefs/heads/agent/old first\nrefs/heads/main first\n");
}

TEST_F(InspectedGit, WithoutBranchesOnlyReadingPasses) {
  const Result result = in_clone(
      "",
      "git fetch -q && echo fetched; git push -q origin HEAD:agent/new || echo refused; "
      "for what in download upload '\\u0075pload'; do curl -sS -o /dev/null -w '%{http_code} ' "
      "-d \"{\\\"a\\\":\\\"download\\\",\\\"operation\\\":\\\"$what\\\"}\" " +
          url_ + "/info/lfs/objects/batch; done");
  EXPECT_EQ(result.out, "fetched\nrefused\n200 403 403 ") << result;
  EXPECT_CONTAINS(result.err, "remote: cordon: blocked");
}

}  // namespace
}  // namespace cordon::lab
