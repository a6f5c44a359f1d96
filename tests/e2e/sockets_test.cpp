#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

class Sockets : public EachCaller {
 protected:
  Process serve(const std::string& address) {
    Process server = spawn({"probe-unix-socket", "serve", address});
    EXPECT_TRUE(server.wait_for_out("listening"));
    return server;
  }

  /// The report's own word on whether the kernel is too old for a guarantee.
  bool has_gap(const Args& flags, const std::string& words) {
    const Result result = cordon(Args{"run", "--report", "/dev/stdout"} + flags + Args{"true"});
    EXPECT_EQ(result.status, 0) << result;
    return contains(result.out, words);
  }
};
LAB_FOR_EACH_CALLER(Sockets);

TEST_P(Sockets, OneInTheWorkspaceNeedsItsFlag) {
  make_dir("deep/down");
  const Process server = serve("deep/down/host.sock");
  const std::string script = "probe-unix-socket connect deep/down/host.sock";
  EXPECT_EQ(sandboxed({}, script).out, "");
  EXPECT_EQ(sandboxed({"--workspace", "ro"}, script).out, "");
  EXPECT_EQ(sandboxed({"--ro", "deep/down/host.sock"}, script).out, "");
  EXPECT_LACKS(server.out(), "visited");
  EXPECT_EQ(sandboxed({"--allow-socket", "deep/down/host.sock"}, script).out, "connected\n");
}

TEST_P(Sockets, OneOutsideTheViewIsBroughtInByItsFlag) {
  const Process server = serve("/tmp/agent.sock");
  const std::string script = "probe-unix-socket connect /tmp/agent.sock";
  EXPECT_EQ(sandboxed({"--ro", "/"}, script).out, "");
  EXPECT_EQ(sandboxed({"--ro", "/tmp"}, script).out, "");
  EXPECT_LACKS(server.out(), "visited");
  EXPECT_EQ(sandboxed({"--allow-socket", "/tmp/agent.sock"}, script).out, "connected\n");
}

TEST_P(Sockets, OneMadeAfterTheLaunchIsBlockedOrTheGapIsReported) {
  Process run = spawn_sandboxed({}, "echo up; read go; probe-unix-socket connect late.sock",
                                {.keep_stdin = true});
  ASSERT_TRUE(run.wait_for_out("up"));
  const Process server = serve("late.sock");
  run.close_stdin();
  EXPECT_EQ(contains(run.wait().out, "connected"), has_gap({}, "after the launch"));
  EXPECT_EQ(must("probe-unix-socket connect late.sock"), "connected\n");
}

TEST_P(Sockets, AbstractOnesAreBlockedOrTheGapIsReported) {
  const Process server = serve("@host");
  const std::string script = "probe-unix-socket connect @host";
  EXPECT_EQ(must(script), "connected\n");
  EXPECT_EQ(sandboxed({}, script).out, "");
  EXPECT_EQ(sandboxed({"--net", "host"}, script).status == 0,
            has_gap({"--net", "host"}, "abstract"));
}

TEST_P(Sockets, TheCommandsOwnWork) {
  for (const std::string address : {"own.sock", "/tmp/own.sock", "@own"}) {
    const Result result =
        sandboxed({}, "{ probe-unix-socket serve " + address +
                          " & } | { read up; probe-unix-socket connect " + address + "; }");
    EXPECT_EQ(result.out, "connected\n") << result;
  }
}

}  // namespace
}  // namespace cordon::lab
