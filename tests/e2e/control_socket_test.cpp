// The control socket: who is admitted, where it lies, and the protocol as a plain client sees it.

#include <csignal>

#include "e2e/named_fixture.hpp"

namespace cordon::lab {
namespace {

/// Goes before each script. The socket's path is the first argument.
constexpr const char* kClient = R"(
import json, os, socket, struct, sys
def frame(channel, payload):
    if channel == 3 and not isinstance(payload, bytes): payload = json.dumps(payload).encode()
    return struct.pack(">BI", channel, len(payload)) + payload
def connect():
    link = socket.socket(socket.AF_UNIX)
    link.connect(sys.argv[1])
    return link
def ask(request, **fields):
    link = connect()
    try: link.sendall(frame(3, {"version": 1, "request": request, **fields}))
    except BrokenPipeError: pass
    return link
def receive(link):
    header = link.recv(5, socket.MSG_WAITALL)
    if not header: return None, None
    channel, size = struct.unpack(">BI", header)
    payload = link.recv(size, socket.MSG_WAITALL)
    return channel, json.loads(payload) if channel == 3 else payload
def until(link, text):
    seen = b""
    while text not in seen:
        channel, payload = receive(link)
        if channel != 3: seen += payload
    return seen
def finish(link):
    output = {1: b"", 2: b""}
    while True:
        channel, payload = receive(link)
        if channel != 3: output[channel] += payload
        elif payload["type"] in ("exit", "error", "status", "ok"): return payload, output[1], output[2]
def verdict(link):
    last = finish(link)[0]
    return last.get("code", last["type"])
)";

class SocketLab : public NamedLab {
 protected:
  explicit SocketLab(Caller caller = Caller::kUser) : NamedLab(caller) {}

  static Args client(const std::string& script, const std::string& socket) {
    return {"python3", "-c", kClient + script, socket};
  }
  /// The script's assertions hold against a new sandbox.
  void check(const std::string& script) {
    const Result result = run(client(script, start({"--net", "none"})["socket"]));
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_EQ(exec("echo usable").out, "usable\n");
  }
  std::string usual_directory() const { return "/tmp/cordon-" + std::to_string(uid()); }
  Options with_own_directory() {
    return {.env = {{"XDG_RUNTIME_DIR", make_dir(scratch() + "/runtime", 0700)}}};
  }
};

using ControlSocket = EachCallerOf<SocketLab>;
LAB_FOR_EACH_CALLER(ControlSocket);
using Protocol = SocketLab;

constexpr const char* kTouch = "print(verdict(ask('exec', command=['touch', 'reached'])))";

TEST_P(ControlSocket, NoSandboxIsAdmittedThoughItSeesTheSocket) {
  // A run that lacks the variable doesn't know to hide this directory.
  const Options own = with_own_directory();
  const std::string socket = start({}, own)["socket"];
  const std::string directory = scratch() + "/runtime/cordon";
  for (const char* network : {"host", "none", "allowlist"}) {
    const Result inside =
        cordon(Args{"run", "--net", network, "--rw", directory, "--allow-socket", socket, "--"} +
               client(kTouch, socket));
    EXPECT_EQ(inside.out, "forbidden\n") << inside;
  }
  EXPECT_FALSE(exists("reached"));
  EXPECT_EQ(run(client(kTouch, socket)).out, "exit\n");
  EXPECT_TRUE(exists("reached"));
}

TEST_P(ControlSocket, ItsDirectoryIsOutOfEverySandboxsView) {
  // This one is older than the directory.
  Process early = spawn_sandboxed({"--rw", "/tmp"}, "echo up; read a; ls -A " + usual_directory(),
                                  {.keep_stdin = true});
  ASSERT_TRUE(early.wait_for_out("up"));
  const std::string socket = start({"--net", "host", "--rw", "/tmp"})["socket"];
  early.write("\n");
  EXPECT_EQ(early.wait().out, "up\n");

  const std::string script = "cd /tmp; d=" + usual_directory() +
                             "; ls -A $d; rm -f $d/*; mv $d moved; test -e " + socket +
                             " || echo done";
  EXPECT_EQ(exec(script).out, "done\n");
  for (const Args& flags : {Args{"--rw", "/tmp"},
                            {"--rw", usual_directory()},
                            {"--ro", "/"},
                            {"--allow-socket", usual_directory()},
                            {"--allow-socket", socket}}) {
    const Result result = sandboxed(Args{"--net", "host"} + flags, script);
    EXPECT_TRUE(result.out == "done\n" || (result.status == 125 && result.out.empty()))
        << flags[1] << result;
  }
  EXPECT_EQ(run(client("print(verdict(ask('status')))", socket)).out, "status\n");
  EXPECT_EQ(exec("echo usable").out, "usable\n");
}

TEST_P(ControlSocket, ASocketThatASandboxServesIsNotBelieved) {
  const Options own = with_own_directory();
  const std::string directory = make_dir(scratch() + "/runtime/cordon", 0700);
  Process fake =
      spawn_cordon(Args{"run", "--rw", directory, "--"} + client(R"(
server = socket.socket(socket.AF_UNIX); server.bind(sys.argv[1]); server.listen(); print("up", flush=True)
print(server.accept()[0].recv(1000))
)",
                                                                 directory + "/work.sock"));
  ASSERT_TRUE(fake.wait_for_out("up")) << fake.err();
  const Result result = exec("true", {"-e", "TOKEN=secret"}, own);
  EXPECT_EQ(result.status, 125);
  EXPECT_EQ(fake.wait().out, "up\nb''\n");
}

TEST_F(Protocol, AnotherUserIsNotAdmitted) {
  if (!have_root()) GTEST_SKIP() << "needs a suite started by root";
  const std::string socket = start()["socket"];
  EXPECT_EQ(run(client(kTouch, socket), {.as = Caller::kRoot}).out, "forbidden\n");
  EXPECT_FALSE(exists("reached"));
  EXPECT_EQ(run(client(kTouch, socket)).out, "exit\n");
}

TEST_P(ControlSocket, ASandboxIsFoundWithAndWithoutTheVariable) {
  const Options own = with_own_directory();
  EXPECT_EQ(start()["socket"], usual_directory() + "/work.sock");
  EXPECT_EQ(exec("echo found", {}, own).out, "found\n");
  EXPECT_EQ(cordon({"start", "work"}, own).status, 125);
  EXPECT_EQ(cordon({"stop", "work"}, own).status, 0);
  EXPECT_EQ(start({}, own)["socket"], scratch() + "/runtime/cordon/work.sock");
}

TEST_F(Protocol, ADirectoryThatIsNotPrivatelyYoursIsPassedOver) {
  if (!have_root()) GTEST_SKIP() << "needs a suite started by root";
  const std::string usual = usual_directory();
  const std::string bait = make_dir(scratch() + "/bait", 0700);
  must("mkdir -m 777 " + usual + " /run/others && ln -s " + bait + " " + usual + "-2",
       {.as = Caller::kRoot});
  must("mkdir -m 777 " + usual + "-3");
  // As after su, the variable names another user's directory.
  const Options su{.env = {{"XDG_RUNTIME_DIR", "/run/others"}}};
  EXPECT_EQ(start({}, su)["socket"], usual + "-4/work.sock");
  EXPECT_TRUE(list_dir(bait).empty() && list_dir(usual).empty() && list_dir("/run/others").empty());
  must("rmdir " + usual, {.as = Caller::kRoot});
  EXPECT_EQ(names(), "work\n");
  EXPECT_EQ(cordon({"start", "work"}).status, 125);
  EXPECT_EQ(exec("echo found").out, "found\n");
}

TEST_F(Protocol, WhatWasPlantedInTheDirectoryIsNotFollowed) {
  make_dir(usual_directory(), 0700);
  Process other = spawn({"probe-unix-socket", "serve", path("other.sock")});
  ASSERT_TRUE(other.wait_for_out("listening"));
  must("cd " + usual_directory() + " && ln -s " + path("other.sock") +
       " work.sock && mkfifo work.log");
  EXPECT_EQ(cordon({"logs", "work"}).status, 125);
  start();
  EXPECT_EQ(exec("echo usable").out, "usable\n");
  EXPECT_LACKS(other.out(), "visited");
}

TEST_F(Protocol, StreamsTravelInBandWithBackPressure) {
  check(R"(
import threading
data = os.urandom(20 << 20)
link = ask("exec", command=["sh", "-c", "cat; echo done >&2"], stdin="pipe")
sent = 0
link.settimeout(0.5)
wire = b"".join(frame(0, data[at:at + 65536]) for at in range(0, len(data), 65536)) + frame(0, b"")
try:
    while sent < len(wire): sent += link.send(wire[sent:sent + 65536])
except TimeoutError: pass
assert sent < 4 << 20, sent
link.settimeout(None)
threading.Thread(target=link.sendall, args=[wire[sent:]]).start()
last, out, err = finish(link)
assert (last["exitCode"], out == data, err) == (0, True, b"done\n"), last

link = ask("exec", command=["wc", "-c"], stdin="pipe")
link.sendall(frame(0, b"abc")); link.shutdown(socket.SHUT_WR)
assert finish(link)[1] == b"3\n"
)");
}

TEST_F(Protocol, ATerminalTravelsInBand) {
  check(R"(
link = ask("exec", command=["sh", "-c", "stty size; read a; stty size; cat; echo end; exec sleep 600"],
           terminal={"rows": 10, "columns": 20})
until(link, b"10 20\r\n")
link.sendall(frame(3, {"type": "resize", "rows": 30, "columns": 40}) + frame(0, b"\n"))
until(link, b"30 40\r\n")
link.sendall(frame(0, b"half a line") + frame(0, b""))
until(link, b"end\r\n")
link.sendall(frame(3, {"type": "signal", "signal": 2, "group": True}))
assert finish(link)[0]["signal"] == 2
)");
}

TEST_F(Protocol, AnOrderOvertakesInputThatIsNotRead) {
  check(R"(
for order, fields, signal in [("signal", {"signal": 15}, 15), ("kill", {}, 9)]:
    link = ask("exec", command=["sleep", "600"], stdin="pipe")
    started = receive(link)[1]
    link.sendall(frame(0, bytes(100000)))
    assert verdict(ask(order, id=started["id"], **fields)) == "ok"
    assert finish(link)[0]["signal"] == signal
)");
}

TEST_F(Protocol, WhatIsMalformedIsRefusedWithItsReason) {
  check(R"(
def raw(data):
    link = connect(); link.sendall(data); return verdict(link)
assert raw(b"GET / HTTP/1.1\r\n\r\n") == "invalid"
assert raw(struct.pack(">BI", 3, (8 << 20) + 1)) == "invalid"
assert raw(frame(0, b"input")) == "invalid"
assert raw(frame(3, b"[" * 100000)) == "invalid"
assert raw(frame(3, {"version": 2, "request": "status"})) == "version"
assert verdict(ask("dance")) == "unknown-request"
assert verdict(ask("status", unknown=1)) == "status"
assert verdict(ask("kill", id=99)) == "invalid"
for fields in [{"command": []}, {"command": ["a\0"]}, {"timeoutMs": -1}, {"stdin": "descriptor"},
               {"builtin": True, "command": ["write", "file"]}]:
    assert verdict(ask("exec", **{"command": ["true"], **fields})) == "invalid", fields
link = connect()
socket.send_fds(link, [frame(3, {"version": 1, "request": "exec", "command": ["true"], "stdin": "descriptor"})],
                [os.open("/", os.O_RDONLY)])
assert verdict(link) == "invalid"
link = ask("exec", command=["sleep", "601"]); link.sendall(frame(2, b"x"))
assert verdict(link) == "invalid"
)");
  EXPECT_TRUE(comes_to("sleep 601", 0));
}

TEST_F(Protocol, ClientsThatStallOrFloodHarmNoOther) {
  const nlohmann::json started = start({"--net", "none"});
  Process abuser = spawn(client(R"(
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
unread = ask("exec", command=["yes"])
held = [connect() for _ in range(1100)]
for _ in range(12):
    held.append(connect())
    try: held[-1].sendall(struct.pack(">BI", 3, 8 << 20) + bytes(7 << 20))
    except OSError: pass
flood = ask("exec", command=["sleep", "601"])
print("flooding", flush=True)
while True: flood.sendall(frame(3, {"type": "signal", "signal": 28}) * 1000)
)",
                                started["socket"]));
  ASSERT_TRUE(abuser.wait_for_out("flooding")) << abuser.err();
  EXPECT_EQ(exec("echo served").out, "served\n");
  EXPECT_LT(proc_figure(started["pid"], "status", "VmHWM:"), 128 << 10);
  abuser.signal(SIGKILL);
  EXPECT_TRUE(comes_to("yes", 0) && comes_to("sleep 601", 0));
}

}  // namespace
}  // namespace cordon::lab
