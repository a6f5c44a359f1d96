// cordon works on machines that are laid out in unusual ways, and leaves the machine as it was.

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

class HostShapes : public EachCaller {
 protected:
  void expect_allowlist_holds(const Args& flags = {}, const Options& options = {}) {
    const Result result = sandboxed(flags + Args{"--allow", "good.test"},
                                    "curl -sS good.test && ! getent hosts evil.test", options);
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_EQ(result.out, "hello from good.test\n");
    EXPECT_FALSE(was_looked_up("evil.test"));
  }

  void link_resolv_conf_into_run() {
    write_file("/run/systemd/resolve/stub-resolv.conf", read_file("/etc/resolv.conf"));
    must("ln -sf ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf", {.as = Caller::kRoot});
  }
};
LAB_FOR_EACH_CALLER(HostShapes);

TEST_P(HostShapes, TheHostGainsNoInterfaceRouteListenerOrMount) {
  const std::string survey =
      "ip -br link; ip -br address; ip -4 route show table all; ip -6 route show table all; "
      "ip rule; ss -Hltuwx; cat /proc/self/mountinfo";
  ASSERT_TRUE(wait_until([&] { return must("ip address show tentative").empty(); }));
  const std::string before = must(survey);
  Process sandbox = spawn_sandboxed({"--allow", "good.test", "--proxy-env"},
                                    "curl -sS good.test && cat", {.keep_stdin = true});
  ASSERT_TRUE(sandbox.wait_for_out("hello")) << sandbox.err();
  EXPECT_EQ(must(survey), before);
  sandbox.close_stdin();
  EXPECT_EQ(sandbox.wait().status, 0);
  EXPECT_EQ(must(survey), before);
}

TEST_P(HostShapes, ResolvConfIsALinkIntoRun) {
  link_resolv_conf_into_run();
  expect_allowlist_holds();
  expect_allowlist_holds({"--ro", "/"});
  const Result shared = sandboxed({"--net", "host"}, "curl -sS good.test");
  EXPECT_EQ(shared.out, "hello from good.test\n") << shared;
}

TEST_P(HostShapes, ResolvConfIsAMountPoint) {
  bind_etc_like_docker();
  expect_allowlist_holds();
  EXPECT_EQ(sandboxed({}, "id -un").status, 0) << "the other generated files are in place too";
  const std::string calls = sh("strace -fe trace=fsconfig cordon run -- true").err;
  EXPECT_CONTAINS(calls, "FSCONFIG_CMD_CREATE");
  EXPECT_LACKS(calls, "= -1") << "the kernel logs each overlay that it refuses";
}

TEST_P(HostShapes, ResolvConfIsReplacedDuringTheRun) {
  for (const bool linked : {false, true}) {
    if (linked) link_resolv_conf_into_run();
    Process sandbox = spawn_sandboxed(
        {"--allow", "good.test"},
        "echo ready; read _; curl -sS good.test && ! getent hosts evil.test", {.keep_stdin = true});
    ASSERT_TRUE(sandbox.wait_for_out("ready")) << sandbox.err();
    write_etc("resolv.conf", "# renewed\nnameserver " + kNameServer + "\n");
    sandbox.write("\n");
    const Result result = sandbox.wait();
    EXPECT_EQ(result.status, 0) << linked << result;
    EXPECT_EQ(result.out, "ready\nhello from good.test\n");
    EXPECT_FALSE(was_looked_up("evil.test"));
  }
}

TEST_P(HostShapes, ASearchDomainDoesNotChangeWhatANameMeans) {
  write_etc("resolv.conf",
            "search private.test\noptions ndots:5\nnameserver " + kNameServer + "\n");
  expect_allowlist_holds();
}

TEST_P(HostShapes, NameCachingDaemonsAreNotAskedFromInside) {
  make_dir("/run/nscd");
  const Process nscd =
      spawn({"socat", "-d", "-d", "-T0.3", "-u", "UNIX-LISTEN:/run/nscd/socket,fork", "-"});
  ASSERT_TRUE(nscd.wait_for_err("listening"));
  write_etc("nsswitch.conf", "hosts: resolve [!UNAVAIL=return] files dns\n");

  const Result result = sandboxed({"--allow", "good.test", "--ro", "/"},
                                  "grep ^hosts /etc/nsswitch.conf; getent ahosts evil.test");
  EXPECT_EQ(result.status, 2) << result;
  EXPECT_LACKS(result.out, "resolve");

  const Process control = spawn({"getent", "ahosts", "control.test"});
  ASSERT_TRUE(nscd.wait_for_out("control.test"));
  EXPECT_LACKS(nscd.out(), "evil.test");
}

TEST_P(HostShapes, CordonIsTheFirstProcessOfAContainer) {
  const std::string container =
      uid() == 0 ? "unshare -pf --mount-proc " : "unshare -Ucpf --mount-proc ";
  const Result result = sh(container + "cordon run --allow a.test -- curl -s a.test b.test");
  EXPECT_EQ(result.out, "hello from a.test\n") << result;
  EXPECT_EQ(arrivals().size(), 1U);
}

TEST_P(HostShapes, HomeIsBehindALink) {
  const std::string link = scratch() + "/link";
  must("ln -s home " + link);
  write_file(home() + "/.ssh/id", "secret");
  write_file(home() + "/notes", "notes\n");
  make_dir(home() + "/project");
  const Options there{.env = {{"HOME", link}, {"PWD", link + "/project"}},
                      .cwd = link + "/project"};
  const Result result = sandboxed(
      {"--ro", link}, "touch made && ! cat ../notes ../.ssh/id " + link + "/.ssh/id", there);
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, "notes\n");
  EXPECT_TRUE(exists(home() + "/project/made"));
  expect_allowlist_holds({}, there);
}

using NixLikeHost = Lab;

// bubblewrap only builds the stage: a root with /nix/store, and neither /lib nor /usr.
TEST_F(NixLikeHost, ProgramsRunFromTheStore) {
  const std::string libc = lines_of(must("ldd /bin/sh | grep -o '/.*/libc.so.6'")).at(0);
  const std::string loader = lines_of(must("ldd /bin/sh | grep -o '/.*/ld-[^ ]*'")).at(0);
  const Result result =
      sh("bwrap --ro-bind $(dirname " + libc + ") /nix/store/glibc --ro-bind " + loader +
         " /nix/store/ld.so --ro-bind /bin/busybox /nix/store/busybox/bin/wget --ro-bind " +
         cordon_path() +
         " /nix/store/cordon --ro-bind /etc /etc --bind /proc /proc --ro-bind /sys /sys"
         " --dev-bind /dev /dev --bind /tmp /tmp --bind /srv/lab /srv/lab"
         " --setenv PATH /nix/store/busybox/bin /nix/store/ld.so --library-path /nix/store/glibc"
         " /nix/store/cordon run --allow " +
         kPublic + " -- wget -qO- http://" + kPublic);
  EXPECT_EQ(result.out, "hello from " + kPublic + "\n") << result;
}

}  // namespace
}  // namespace cordon::lab
