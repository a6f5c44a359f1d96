// Debian's Chromium, with its own sandbox on.

#include <algorithm>
#include <filesystem>

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

const std::string kPngSignature = "\x89PNG";

class Chromium : public EachCaller {
 protected:
  void SetUp() override {
    route("/page", [](const Request&) {
      return Response{.body = R"(<title>allowed page</title><h1>hello</h1>
                                 <img src="https://a.test/control"><img src="https://b.test/leak">)",
                      .headers = {{"Content-Type", "text/html"}}};
    });
  }

  /// Chromium reads no system bundle, so the lab's authority goes into the sandbox's NSS database.
  static std::string trusting_the_lab(const std::string& script) {
    return "mkdir -p ~/.pki/nssdb && certutil -d sql:$HOME/.pki/nssdb -A -n lab -t C,, -i " +
           kCaFile + " && " + script;
  }

  void expect_only_the_allowed_host(const Result& result) {
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_TRUE(read_file("shot.png").starts_with(kPngSignature)) << result;
    EXPECT_TRUE(std::ranges::any_of(requests(), [](const Request& request) {
      return request.tls && request.target == "/control";
    })) << result;
    for (const std::string& name : server_names()) EXPECT_EQ(name, "a.test");
    for (const Query& query : queries()) EXPECT_EQ(query.name, "a.test");
    EXPECT_CONTAINS(result.err, "blocked b.test");
  }
};
LAB_FOR_EACH_CALLER(Chromium);

const std::string kScreenshot =
    "chromium --headless --disable-gpu --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --screenshot=shot.png https://a.test/page";

TEST_P(Chromium, TakesAScreenshotOfAnAllowedPage) {
  expect_only_the_allowed_host(sandboxed({"--allow", "a.test"}, trusting_the_lab(kScreenshot)));
}

// Like the file that Playwright ships, it allows chroot only with CAP_SYS_CHROOT.
TEST_P(Chromium, KeepsItsSandboxUnderAContainersSeccompFile) {
  const Args flags = {"--allow", "a.test", "--seccomp", "/usr/share/containers/seccomp.json"};
  expect_only_the_allowed_host(sandboxed(flags, trusting_the_lab(kScreenshot)));
}

TEST_P(Chromium, PlaywrightsRendererHasAUserNamespaceOfItsOwn) {
  const std::string modules = source_dir() + "/node_modules";
  ASSERT_TRUE(exists(modules + "/playwright-core"))
      << "run `npm ci --ignore-scripts` in the checkout";
  if (std::stoi(run({"node", "-p", "process.versions.node"}).out) < 20) {
    GTEST_SKIP() << "Playwright needs Node 20 or later, in /usr/bin or /usr/local/bin, or from "
                    "scripts/setup";
  }
  write_file("browse.js", R"(
    const { chromium } = require('playwright-core');
    (async () => {
      const browser = await chromium.launch({ executablePath: '/usr/bin/chromium', chromiumSandbox: true });
      const page = await browser.newPage();
      await page.goto('https://a.test/page');
      await page.screenshot({ path: 'shot.png' });
      console.log(await page.title());
      await new Promise((resume) => process.stdin.on('end', resume).resume());
      await browser.close();
    })();)");
  Process browsing =
      spawn_sandboxed({"--allow", "a.test", "--ro", modules, "-e", "NODE_PATH=" + modules},
                      trusting_the_lab("exec node browse.js"), {.keep_stdin = true});
  ASSERT_TRUE(browsing.wait_for_out("allowed page\n")) << browsing.err();

  const auto user_namespace_of = [](const std::string& part) {
    for (const ProcessInfo& process : processes()) {
      if (process.name != "cordon" && contains(process.command, part)) {
        return std::filesystem::read_symlink("/proc/" + std::to_string(process.pid) + "/ns/user")
            .string();
      }
    }
    throw std::runtime_error("no process has the argument " + part);
  };
  EXPECT_NE(user_namespace_of("--type=renderer"), user_namespace_of("browse.js"));
  EXPECT_EQ(user_namespace_of("network.mojom.NetworkService"), user_namespace_of("browse.js"));

  browsing.close_stdin();
  expect_only_the_allowed_host(browsing.wait());
}

TEST_P(Chromium, FindsNoSandboxOfItsOwnUnderStrict) {
  const Result result =
      sandboxed({"--allow", "a.test", "--seccomp", "strict"}, "ulimit -c 0; " + kScreenshot);
  EXPECT_NE(result.status, 0) << result;
  EXPECT_CONTAINS(result.err, "sandbox");
  EXPECT_TRUE(arrivals().empty());
}

}  // namespace
}  // namespace cordon::lab
