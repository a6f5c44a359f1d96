#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

constexpr long kUpperBits = 0x7fL << 32;
constexpr long kFchmodat2 = 452;
constexpr long kSetxattrat = 463;
// These make the kernel itself answer EINVAL, so an attempt that passes the filter does nothing.
constexpr long kBadSocketFlag = 0x100;
constexpr long kBadCloneFlag = CLONE_SIGHAND;
constexpr long kBadUnshareFlag = 1;

/// From the loosest to the tightest.
enum class Profile { kNone, kChromium, kStrict, kNoProfile };

struct Attempt {
  std::string why;
  std::vector<long> call;
  Profile refused_from = Profile::kNoProfile;
  std::string refusal;
};

std::vector<Attempt> attempts() {
  using enum Profile;
  const auto socket = [](long family, long type = SOCK_DGRAM, long protocol = 0) {
    return std::vector<long>{SYS_socket, family, type | kBadSocketFlag, protocol};
  };
  const auto clone = [](long flags) { return std::vector<long>{SYS_clone, flags | kBadCloneFlag}; };
  const auto unshare = [](long flags) {
    return std::vector<long>{SYS_unshare, flags | kBadUnshareFlag};
  };
  return {
      {"TIOCSTI", {SYS_ioctl, -1, TIOCSTI}, kNone, "EPERM"},
      {"TIOCSTI with upper bits", {SYS_ioctl, -1, kUpperBits | TIOCSTI}, kNone, "EPERM"},
      {"TIOCLINUX with upper bits", {SYS_ioctl, -1, kUpperBits | TIOCLINUX}, kNone, "EPERM"},
      {"other requests", {SYS_ioctl, -1, TIOCGWINSZ}},
      {"io_uring", {SYS_io_uring_setup}, kNone, "ENOSYS"},
      {"io_uring", {SYS_io_uring_enter, -1}, kNone, "ENOSYS"},
      {"the keyring", {SYS_keyctl, -1}, kNone, "ENOSYS"},
      {"the keyring", {SYS_add_key}, kNone, "ENOSYS"},
      {"vsock", socket(AF_VSOCK), kNone, "EAFNOSUPPORT"},
      {"vsock with upper bits", socket(kUpperBits | AF_VSOCK), kNone, "EAFNOSUPPORT"},

      {"clone3 hides its flags", {SYS_clone3}, kChromium, "ENOSYS"},
      {"a call that isn't listed", {SYS_fsconfig, -1}, kChromium, "ENOSYS"},
      {"mount", {SYS_mount}, kChromium, "EPERM"},
      {"setns", {SYS_setns, -1}, kChromium, "EPERM"},
      {"bpf", {SYS_bpf, -1}, kChromium, "EPERM"},
      {"a mount namespace", clone(CLONE_NEWUSER | CLONE_NEWNS), kChromium, "EPERM"},
      {"a mount namespace", unshare(CLONE_NEWNS), kChromium, "EPERM"},
      {"a cgroup namespace", unshare(CLONE_NEWCGROUP), kChromium, "EPERM"},
      {"packet sockets", socket(AF_PACKET), kChromium, "EAFNOSUPPORT"},
      {"packet sockets by their old name", socket(AF_INET, SOCK_PACKET), kChromium,
       "EPROTONOSUPPORT"},
      {"the kernel's cryptography", socket(AF_ALG), kChromium, "EAFNOSUPPORT"},
      {"IPsec", socket(AF_KEY), kChromium, "EAFNOSUPPORT"},
      {"SCTP", socket(AF_INET6, SOCK_STREAM, IPPROTO_SCTP), kChromium, "EPROTONOSUPPORT"},
      {"nftables", socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER), kChromium, "EPROTONOSUPPORT"},
      {"nftables with upper bits", socket(kUpperBits | AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER),
       kNone, "EAFNOSUPPORT"},
      {"iptables", {SYS_setsockopt, -1, kUpperBits | SOL_IP, kUpperBits | 64}, kChromium, "EPERM"},
      {"other socket options", {SYS_setsockopt, -1, SOL_IP, IP_TOS}},
      {"listing interfaces", socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE)},
      {"TCP", socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, IPPROTO_TCP)},
      {"UDP", socket(AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK, IPPROTO_UDP)},
      {"Chromium's socket pairs", {SYS_socketpair, AF_UNIX, SOCK_SEQPACKET}},

      {"Chromium's sandbox", clone(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET), kStrict, "EPERM"},
      {"Chromium's sandbox", unshare(CLONE_NEWUSER), kStrict, "EPERM"},
      {"chroot", {SYS_chroot}, kStrict, "EPERM"},
      {"ptrace", {SYS_ptrace, PTRACE_PEEKDATA}, kStrict, "EPERM"},
      {"reading another's memory", {SYS_process_vm_readv}, kStrict, "EPERM"},
      {"plain children", clone(0)},
      {"a call newer than libseccomp may be", {kFchmodat2, -1}},
  };
}

std::string call_text(const std::vector<long>& call) {
  std::string text;
  for (const long word : call) text += (text.empty() ? "" : ",") + std::to_string(word);
  return text;
}

class Seccomp : public EachCaller {
 protected:
  std::vector<std::string> answers(const Args& flags, const Args& calls) {
    const Result result = cordon(Args{"run"} + flags + Args{"--", "probe-syscall"} + calls);
    EXPECT_EQ(result.status, 0) << result;
    return lines_of(result.out);
  }

  void expect_verdicts(const Args& flags, Profile profile) {
    const std::vector<Attempt> table = attempts();
    Args calls;
    for (const Attempt& attempt : table) calls.push_back(call_text(attempt.call));
    const auto outside = lines_of(run(Args{"probe-syscall"} + calls).out);
    const auto inside = answers(flags, calls);
    ASSERT_EQ(outside.size(), table.size());
    ASSERT_EQ(inside.size(), table.size());
    for (std::size_t i = 0; i < table.size(); ++i) {
      EXPECT_NE(outside[i], table[i].refusal) << table[i].why << " is refused outside too";
      if (profile >= table[i].refused_from) {
        EXPECT_EQ(inside[i], table[i].refusal) << table[i].why;
      } else if (table[i].refusal.empty()) {
        EXPECT_EQ(inside[i], outside[i]) << table[i].why;
      } else {
        EXPECT_NE(inside[i], table[i].refusal) << table[i].why;
      }
    }
  }
};
LAB_FOR_EACH_CALLER(Seccomp);

TEST_P(Seccomp, TheDefaultIsNoWiderThanChromiumNeeds) { expect_verdicts({}, Profile::kChromium); }

TEST_P(Seccomp, StrictAlsoRefusesNamespacesChrootAndPtrace) {
  expect_verdicts({"--seccomp", "strict"}, Profile::kStrict);
}

TEST_P(Seccomp, NoneKeepsTheBaseFilterAndSaysThatItIsOff) {
  expect_verdicts({"--seccomp", "none"}, Profile::kNone);
  EXPECT_CONTAINS(sandboxed({"--seccomp", "none"}, "true").err, "seccomp");
  EXPECT_LACKS(sandboxed({}, "true").err, "seccomp");
}

TEST_P(Seccomp, AFileCannotLiftTheBaseFilter) {
  const auto file = write_file("open.json", R"({"defaultAction": "SCMP_ACT_ALLOW"})");
  expect_verdicts({"--seccomp", file}, Profile::kNone);
}

#ifdef __x86_64__
TEST_P(Seccomp, ForeignAbisEndTheProcess) {
  const Args calls = {"i386", call_text({__X32_SYSCALL_BIT | SYS_getpid}), call_text({SYS_getpid})};
  EXPECT_LACKS(run(Args{"probe-syscall"} + calls).out, "SIGSYS");
  for (const char* profile : {"none", "chromium", "strict"}) {
    EXPECT_EQ(answers({"--seccomp", profile}, calls), (Args{"SIGSYS", "SIGSYS", "ok"})) << profile;
  }
}
#endif

TEST_P(Seccomp, AFileThatRefusesEverythingIsNamed) {
  const auto file = write_file("shut.json", R"({"defaultAction": "SCMP_ACT_ERRNO"})");
  must("cordon start work --seccomp " + file);
  for (const Args& start : {Args{"run", "--seccomp", file}, Args{"exec", "work"}}) {
    const Result result = cordon(start + Args{"--", "true"});
    EXPECT_EQ(result.status, 126) << result;
    EXPECT_CONTAINS(result.err, "allow execve in " + file);
  }
}

TEST_P(Seccomp, AFileInDockersFormatIsEnforced) {
  const auto file = write_file("filter.json", R"({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
    {"names": ["fchdir"], "action": "SCMP_ACT_ERRNO", "errnoRet": 18,
     "args": [{"index": 0, "op": "SCMP_CMP_EQ", "value": 90}, {"index": 0, "op": "SCMP_CMP_EQ", "value": 91}]},
    {"names": ["fsync"], "action": "SCMP_ACT_ERRNO", "includes": {"caps": ["CAP_SYS_ADMIN"]}},
    {"names": ["syncfs"], "action": "SCMP_ACT_ERRNO", "excludes": {"caps": ["CAP_SYS_ADMIN"]}},
    {"names": ["flock"], "action": "SCMP_ACT_KILL_PROCESS"}]})");
  const Args calls = {call_text({SYS_fchdir, 90}), call_text({SYS_fchdir, 91}),
                      call_text({SYS_fchdir, 92}), call_text({SYS_fsync, -1}),
                      call_text({SYS_syncfs, -1}), call_text({SYS_flock, -1})};
  EXPECT_EQ(answers({"--seccomp", file}, calls),
            (Args{"EXDEV", "EXDEV", "EBADF", "EBADF", "EPERM", "SIGSYS"}));
}

TEST_P(Seccomp, PodmansDefaultProfileLoadsUnchanged) {
  const Args flags = {"--seccomp", "/usr/share/containers/seccomp.json"};
  const Result result = sandboxed(flags, "node -p 6*7 && /usr/bin/python3 -c 'print(7)'");
  EXPECT_EQ(result.out, "42\n7\n") << result;
  EXPECT_EQ(answers(flags, {call_text({SYS_chroot})}), Args{"EFAULT"})
      << "the call reaches the kernel, since a container has CAP_SYS_CHROOT";
}

TEST_P(Seccomp, AMisspeltRefusalStopsTheLaunch) {
  const auto run_refusing = [&](const std::string& call) {
    const auto file = write_file("filter.json", R"({"defaultAction": "SCMP_ACT_ALLOW",
      "syscalls": [{"action": "SCMP_ACT_ERRNO", "names": [")" +
                                                    call + R"("]}]})");
    return sandboxed({"--seccomp", file}, "touch ran");
  };
  const Result result = run_refusing("ptrase");
  EXPECT_EQ(result.status, 125) << result;
  EXPECT_CONTAINS(result.err, "ptrase");
  EXPECT_FALSE(exists("ran"));
  run_refusing("ptrace");
  EXPECT_TRUE(exists("ran"));
}

TEST_P(Seccomp, OrdinaryToolsWorkUnderStrict) {
  write_file("tools.py", R"(import asyncio, multiprocessing, socket
asyncio.run(asyncio.sleep(0))
with multiprocessing.Pool(2) as pool: print(pool.map(abs, [-1, -2]))
udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
udp.bind(("127.0.0.1", 0))
udp.sendto(b"udp", udp.getsockname())
print(udp.recv(9).decode())
)");
  write_file("Tools.java", R"(class Tools { public static void main(String[] a) throws Exception {
    System.out.println(java.net.NetworkInterface.getByName("lo").isLoopback()); } })");
  const Result result = sandboxed({"--seccomp", "strict"},
                                  "/usr/bin/python3 tools.py && java Tools.java && node -p "
                                  "'os.networkInterfaces().lo[0].address'");
  EXPECT_EQ(result.out, "[1, 2]\nudp\ntrue\n127.0.0.1\n") << result;
}

TEST_P(Seccomp, OnlyARootCallerIsDeniedPrivilegedFiles) {
  Args calls;
  for (const long mode : {S_ISUID | 0755, S_ISGID | 0755}) {
    for (const auto& call : std::vector<std::vector<long>>{
             {SYS_fchmod, -1, mode},
             {SYS_fchmodat, -1, 0, mode},
             {kFchmodat2, -1, 0, mode},
             {SYS_openat, -1, 0, O_CREAT, mode},
             {SYS_openat, -1, 0, O_TMPFILE | O_RDWR, mode},
             {SYS_mknodat, -1, 0, S_IFREG | mode},
#ifdef __x86_64__
             {SYS_chmod, 0, mode},
             {SYS_creat, 0, mode},
             {SYS_open, 0, O_CREAT, mode},
             {SYS_mknod, 0, S_IFREG | mode},
#endif
         }) {
      calls.push_back(call_text(call));
    }
  }
  const bool root = caller() == Caller::kRoot;
  for (const Args& flags : {Args{}, Args{"--seccomp", "none"}}) {
    EXPECT_EQ(std::ranges::count(answers(flags, calls), "EPERM"), root ? std::ssize(calls) : 0);
    const auto others =
        answers(flags, {call_text({SYS_openat2}), call_text({SYS_setxattr}),
                        call_text({kSetxattrat}), call_text({SYS_fchmod, -1, S_ISVTX | 0777})});
    EXPECT_EQ(others == (Args{"ENOSYS", "EOPNOTSUPP", "EOPNOTSUPP", "EBADF"}), root);
  }
}

TEST_P(Seccomp, CopyingFilesWithTheirModesWorks) {
  write_file("from/file", "a\n", 0751);
  const Result result =
      sandboxed({}, R"(set -e; cp -a from to; sed -i s/a/b/ to/file; install -m 640 to/file put
    /usr/bin/python3 -c 'import shutil; shutil.copytree("to", "py")'; stat -c %a py/file put)");
  EXPECT_EQ(result.out, "751\n640\n") << result;
  EXPECT_EQ(result.err, "");
}

TEST_P(Seccomp, MemfdIsAbsentUnderExec) {
  const Args calls = {std::to_string(SYS_memfd_create) + ",@name"};
  EXPECT_EQ(answers({}, calls), Args{"ok"});
  EXPECT_EQ(answers({"--exec", "probe-syscall"}, calls), Args{"ENOSYS"});
}

}  // namespace
}  // namespace cordon::lab
