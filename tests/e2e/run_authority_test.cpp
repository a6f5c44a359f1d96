// Real clients trust the run's authority without any set-up, and keep the roots that they had.
// tests/workflows/cases/secrets.toml has the clients that need big installs.

#include <algorithm>

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

const std::string kValue = "the-real-value-of-the-key";
/// a.test is decrypted, and b.test is not.
const Args kPolicy = {"--secret", "KEY@a.test", "--allow", "b.test"};
const std::string kBoth = "hello from a.test\nhello from b.test\n";

template <typename Base>
class WithAuthority : public Base {
 protected:
  Result inside(const std::string& script, Options options = {}, const Args& flags = {}) {
    options.env["KEY"] = kValue;
    return this->sandboxed(kPolicy + flags, script, options);
  }

  bool key_arrived() {
    const bool arrived = std::ranges::any_of(this->requests(), [](Request request) {
      return request.host == "a.test" && request.headers["x-api-key"] == kValue;
    });
    this->clear_logs();
    return arrived;
  }
};

using RunAuthority = WithAuthority<EachCaller>;
LAB_FOR_EACH_CALLER(RunAuthority);
using SlowClients = WithAuthority<Lab>;

TEST_P(RunAuthority, CurlPythonAndNodeReachDecryptedHostsAndOthers) {
  write_file("get.py", R"(
import os, ssl, urllib.request as web
strict = ssl.create_default_context()
strict.verify_flags |= ssl.VERIFY_X509_STRICT
request = web.Request("https://a.test/", headers={"X-Api-Key": os.environ["KEY"]})
print((web.urlopen(request, context=strict).read() + web.urlopen("https://b.test/").read()).decode(), end=""))");
  write_file("get.mjs", R"(for (const host of ['a', 'b']) process.stdout.write(await
      (await fetch(`https://${host}.test/`, {headers: {'X-Api-Key': process.env.KEY}})).text());)");
  for (const char* client :
       {R"(curl -sS -H "X-Api-Key: $KEY" https://a.test https://b.test)",
        R"(env -i curl -sS -H "X-Api-Key: $KEY" https://a.test https://b.test)", "python3 get.py",
        "env -i KEY=$KEY /usr/bin/python3 get.py", "node get.mjs"}) {
    // Node has its own roots, which lack the lab's.
    const Result result = inside(client, {.env = {{"NODE_EXTRA_CA_CERTS", kCaFile}}});
    EXPECT_EQ(result.out, kBoth) << result;
    EXPECT_TRUE(key_arrived()) << client;
  }
  EXPECT_EQ(inside("node get.mjs").out, "hello from a.test\n");
}

TEST_P(RunAuthority, EveryVariableNamesItAndTheHostIsUntouched) {
  const std::string before = read_file(kCaFile);
  const Result result = inside(R"(
      for name in SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO REQUESTS_CA_BUNDLE PIP_CERT DENO_CERT \
          CARGO_HTTP_CAINFO NODE_EXTRA_CA_CERTS AWS_CA_BUNDLE NIX_SSL_CERT_FILE \
          GRPC_DEFAULT_SSL_ROOTS_FILE_PATH; do
        curl -sS --capath /nowhere --cacert $(printenv $name) -o /dev/null https://a.test || echo $name
      done
      openssl s_client -connect a.test:443 </dev/null 2>/dev/null |
        openssl verify -x509_strict -purpose sslserver -CAfile /run/cordon-ca/authority.pem
      grep -rl 'PRIVATE KEY' /run)");
  EXPECT_EQ(result.out, "stdin: OK\n") << result;
  EXPECT_EQ(read_file(kCaFile), before);
  EXPECT_EQ(sandboxed({"--allow", "a.test"}, "echo ${SSL_CERT_FILE-none}; ls /run/cordon-ca").out,
            "none\n");
}

TEST_P(RunAuthority, TheCallersOwnRootsAndSettingsKeepWorking) {
  // Only the caller's settings then know the lab's authority.
  const std::string own = write_file("certs/company.pem", read_file(kCaFile));
  must(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=other "
      "-keyout /dev/null -out other.pem");
  write_etc("ssl/certs/ca-certificates.crt", read_file("other.pem"));
  const Options options = {.env = {{"SSL_CERT_FILE", own}}};
  const Result curl =
      inside("curl -sS https://a.test https://b.test; cat certs/company.pem", options);
  EXPECT_EQ(curl.out, kBoth + read_file(own)) << curl;

  write_file(home() + "/.npmrc", "cafile=" + own + "\nupdate-notifier=false\n");
  write_file(home() + "/.gitconfig", "[http]\n\tsslCAInfo = " + own + '\n');
  route("/-/ping", [](const Request&) { return Response{.body = "{}"}; });
  const Result tools = inside(R"(for host in a b; do
        npm ping --registry https://$host.test/; git ls-remote https://$host.test/app
      done)",
                              options);
  Args seen;
  for (const Request& request : requests())
    seen.push_back(request.host + request.target.substr(0, 4));
  for (const char* wanted : {"a.test/-/p", "b.test/-/p", "a.test/app", "b.test/app"}) {
    EXPECT_GT(std::ranges::count(seen, wanted), 0) << wanted << tools;
  }
}

TEST_P(RunAuthority, NoCopyShowsWhatIsHiddenOrOutOfView) {
  const std::string text = "-----BEGIN CERTIFICATE-----\nhunter2\n";
  write_file("hidden.pem", text);
  must("ln -s " + write_file(scratch() + "/outside.pem", text) +
       " link.pem; mkdir -p jdk/lib/security;"
       "ln -s /proc/self/environ jdk/lib/security/cacerts; mkfifo jdk/lib/security/jssecacerts");
  const Result result =
      inside("curl -sS https://a.test; grep -rhe hunter2 -e " + kValue.substr(4) + " /run", {},
             {"--hide", "hidden.pem", "-e", "PIP_CERT=hidden.pem", "-e", "AWS_CA_BUNDLE=link.pem",
              "-e", "JAVA_HOME=" + path("jdk")});
  EXPECT_EQ(result.out, "hello from a.test\n") << result;
}

TEST_F(SlowClients, JavaTrustsItInEachStoreInView) {
  // The system's store is JKS. This one is PKCS #12, and has the lab's authority.
  must(
      "mkdir -p jdk/lib/security; keytool -importcert -noprompt -storetype pkcs12 -storepass "
      "changeit "
      "-keystore jdk/lib/security/cacerts -alias lab -file " +
      kCaFile);
  write_file("Get.java", R"(
    import java.io.File; import java.net.*; import java.net.http.*; import java.security.KeyStore;
    import javax.net.ssl.*;
    class Get {
      static void get(SSLContext tls, String url) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(url)).header("X-Api-Key", System.getenv("KEY"));
        System.out.print(HttpClient.newBuilder().sslContext(tls).build()
            .send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
      }
      public static void main(String[] arguments) throws Exception {
        get(SSLContext.getDefault(), "https://a.test/");
        var trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(KeyStore.getInstance(new File("jdk/lib/security/cacerts"), "changeit".toCharArray()));
        var tls = SSLContext.getInstance("TLS");
        tls.init(null, trust.getTrustManagers(), null);
        get(tls, "https://a.test/");
        get(tls, "https://b.test/");
        var jks = KeyStore.getInstance("JKS");
        jks.load(new java.io.FileInputStream("/etc/ssl/certs/java/cacerts"), "changeit".toCharArray());
        System.out.print(jks.size());
      }
    })");
  const std::string system = read_file("/etc/ssl/certs/java/cacerts");
  const int roots =
      static_cast<unsigned char>(system.at(10)) << 8 | static_cast<unsigned char>(system.at(11));
  const Result result =
      inside("java -XX:TieredStopAtLevel=1 Get.java", {}, {"-e", "JAVA_HOME=" + path("jdk")});
  EXPECT_EQ(result.out, "hello from a.test\n" + kBoth + std::to_string(roots + 1)) << result;
  EXPECT_EQ(result.err, "");
  EXPECT_TRUE(key_arrived());
}

TEST_F(SlowClients, ChromiumTrustsItBesideTheCompanysPolicy) {
  route("/page", [](const Request&) {
    return Response{.body = R"(<img src="https://b.test/image">)",
                    .headers = {{"Content-Type", "text/html"}}};
  });
  const std::string lab = must("openssl x509 -outform der -in " + kCaFile + " | base64 -w0");
  must("mkdir -p /etc/chromium/policies/managed", {.as = Caller::kRoot});
  write_etc("chromium/policies/managed/company.json", R"({"CACertificates": [")" + lab + "\"]}");
  for (const bool in_container : {false, true}) {
    if (in_container) bind_etc_like_docker();
    clear_logs();
    const Result result = inside(
        "chromium --headless --disable-gpu --no-first-run --disable-background-networking "
        "--disable-component-update --dump-dom https://a.test/page");
    EXPECT_CONTAINS(result.out, "b.test/image");
    EXPECT_TRUE(std::ranges::any_of(requests(), [](const Request& request) {
      return request.target == "/image";
    })) << result;
  }
}

}  // namespace
}  // namespace cordon::lab
