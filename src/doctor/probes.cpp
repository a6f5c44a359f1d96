#include "probes.hpp"

#include <linux/mount.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "cordon/confine/apparmor.hpp"
#include "cordon/confine/identity.hpp"
#include "cordon/confine/landlock.hpp"
#include "cordon/confine/remedy.hpp"
#include "cordon/confine/seccomp.hpp"
#include "cordon/confine/status.hpp"
#include "cordon/init/init.hpp"
#include "cordon/limits/limiter.hpp"
#include "cordon/netns/link.hpp"
#include "cordon/netns/steering.hpp"
#include "cordon/sys/channel.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/process.hpp"
#include "cordon/view/mount_calls.hpp"

namespace cordon::doctor {
namespace {

using Verdict = Probe::Verdict;
using Kind = confine::Status::Kind;
using Attempt = std::function<std::string()>;

constexpr unsigned kInert = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC;

/// A child that makes an attempt once it is told to, so that it can be set up from outside first.
class Trial {
 public:
  explicit Trial(const Attempt& attempt, std::uint64_t namespaces = 0, int cgroup = -1)
      : child_(sys::Child::start([&] { return make(attempt); }, namespaces, cgroup)) {
    channel_.far.reset();
  }

  pid_t pid() const { return child_.pid(); }

  std::string outcome() {
    confine::send_status(channel_.near.get(), {.kind = Kind::kMapped});
    const auto answer = confine::receive_status(channel_.near.get());
    const int code = sys::exit_code_of(child_.wait());
    if (!answer) throw sys::SetupError("try it", "killed, with status " + std::to_string(code));
    if (answer->status.kind == Kind::kFailed) throw answer->status.error();
    return answer->status.cause;
  }

 private:
  int make(const Attempt& attempt) {
    const int channel = channel_.far.get();
    channel_.near.reset();
    confine::await_status(channel, Kind::kMapped);
    confine::run_step(channel, false, "try it", [&] {
      confine::send_status(channel, confine::Status::with_text(Kind::kNote, "", attempt()));
    });
    return 0;
  }

  sys::ChannelPair channel_ = sys::make_channel();
  sys::Child child_;
};

Trial start_in_namespaces(const Attempt& attempt) {
  try {
    return Trial(attempt, init::kInitNamespaces);
  } catch (const sys::SetupError& error) {
    throw sys::SetupError("create a user namespace", error.cause(), {}, error.error_number());
  }
}

/// Makes the attempt in the namespaces, and with the ids, that init would have.
std::string in_namespaces(const Attempt& attempt) {
  const confine::Identity identity = confine::choose_identity(std::nullopt);
  const Attempt as_init = [&] {
    view::name_host();
    confine::with_remedies(confine::Facility::kUserNamespace,
                           [&] { confine::assume_ids(identity); });
    return attempt();
  };
  Trial trial = confine::with_remedies(confine::Facility::kUserNamespace, [&] {
    Trial started = start_in_namespaces(as_init);
    confine::map_ids(started.pid(), identity);
    return started;
  });
  return trial.outcome();
}

std::string try_nothing() { return {}; }

std::string try_network() {
  confine::with_remedies(confine::Facility::kNetworkNamespace,
                         [] { sys::check(::unshare(CLONE_NEWNET), "create a network namespace"); });
  return {};
}

std::string try_veth() {
  try_network();
  const sys::Fd sandbox = sys::open_at(AT_FDCWD, "/proc/self/ns/net", O_RDONLY);
  try_network();
  netns::link_sandbox(sandbox.get(),
                      policy::LinkAddresses::within(policy::NetworkPolicy().synthetic_range), {});
  return {};
}

std::string try_tproxy() {
  try_network();
  try {
    netns::steer_with_tproxy(policy::Judge({.mode = policy::NetworkMode::kPublic}).steering());
  } catch (const sys::SetupError& error) {
    throw sys::SetupError("steer connections with nftables", error.cause(),
                          "run `sudo modprobe nft_tproxy`, or use a kernel that has that module, "
                          "which WSL2's 5.15 doesn't");
  }
  return {};
}

sys::Fd attached_tmpfs() {
  return confine::with_remedies(confine::Facility::kMount, [] {
    const std::string step = "mount a tmpfs";
    sys::Fd tmpfs = view::new_mount("tmpfs", {}, kInert, step);
    view::attach(tmpfs.get(), {sys::open_at(AT_FDCWD, "/", O_PATH).get()}, step);
    return tmpfs;
  });
}

std::string try_mounts() {
  sys::check(::fchdir(attached_tmpfs().get()), "enter a tmpfs");
  if (::syscall(SYS_pivot_root, ".", ".") == 0) return {};
  if (errno == EINVAL) {
    throw sys::SetupError("pivot the root", "the root is an initramfs", "switch_root out of it");
  }
  confine::with_remedies(confine::Facility::kMount, [] { sys::fail("pivot the root"); });
  return {};
}

std::string try_procfs() {
  confine::with_remedies(confine::Facility::kProcfs,
                         [] { view::new_mount("proc", {}, kInert, "mount /proc"); });
  return {};
}

std::string try_overlay() {
  const std::string step = "mount an overlay";
  sys::check(::fchdir(attached_tmpfs().get()), step);
  for (const char* name : {"lower", "upper", "work"}) sys::check(::mkdir(name, 0700), step);
  confine::with_remedies(confine::Facility::kOverlay, [&] {
    view::new_mount(
        "overlay",
        {{"lowerdir", "lower"}, {"upperdir", "upper"}, {"workdir", "work"}, {"userxattr", ""}},
        kInert, step);
  });
  return {};
}

/// An overlay hides the contents of a lower directory with an attribute on the upper one.
std::string try_tmpfs_attributes() {
  sys::check(::fchdir(attached_tmpfs().get()), "enter a tmpfs");
  if (::setxattr(".", "user.cordon", "y", 1, 0) == 0) return {};
  throw sys::SetupError("set an attribute on a tmpfs", sys::error_text(errno),
                        "use Linux 6.6 or newer");
}

std::string try_seccomp() {
  confine::load_filter(
      confine::command_filter(policy::SeccompPolicy::Kind::kChromium, false, false));
  // Unfiltered, this harmless call gives EBADF.
  if (::setns(-1, 0) != 0 && errno != EBADF) return {};
  throw sys::SetupError("filter system calls", "the kernel ignores the filter");
}

std::string try_landlock() {
  const confine::Landlock landlock = confine::Landlock::current();
  const std::string level = "ABI " + std::to_string(landlock.abi);
  if (!landlock.guards_files()) {
    throw sys::SetupError("use Landlock", landlock.abi == 0 ? "it is off" : level + " is too old",
                          "use Linux 5.19 or newer, with landlock in the boot option lsm=");
  }
  sys::check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
  confine::restrict_with_landlock({}, {}, {}, {});
  return level;
}

/// cordon's own AppArmor profile keeps them from the command, unless the administrator adds them.
std::string try_nested_namespaces() {
  const std::string file = "/etc/apparmor.d/local/cordon-command";
  if (sys::read_file(file).value_or("").find("userns") != std::string::npos) return {};
  throw sys::SetupError(
      "give the command user namespaces, which Chromium's own sandbox needs",
      "AppArmor keeps them from it",
      "if every local user may have them, run `echo 'userns, capability,' | sudo tee " + file +
          " && sudo systemctl reload apparmor`");
}

std::string try_limit(const policy::Limits& limits,
                      limits::AppliedLimit limits::AppliedLimits::* which) {
  limits::Limiter limiter(limits, confine::choose_identity(std::nullopt).keeps_root_uid());
  Trial trial(try_nothing, 0, limiter.cgroup());
  limiter.adopt(trial.pid());
  limiter.settle();
  trial.outcome();
  return (limiter.applied().*which).enforcer == limits::Enforcer::kCgroup2 ? "cgroup v2"
                                                                           : "an rlimit";
}

Probe probe_with(const std::string& name, Verdict shortfall, const Attempt& attempt) {
  try {
    return {name, Verdict::kOk, attempt()};
  } catch (const sys::SetupError& error) {
    return {name, shortfall, "cannot " + error.step() + ": " + error.cause(), error.remedy()};
  }
}

}  // namespace

Probe probe_in_child(const std::string& name, Verdict shortfall, const Attempt& attempt) {
  return probe_with(name, shortfall, [&] { return Trial(attempt).outcome(); });
}

std::vector<Probe> probe_mechanisms() {
  struct Row {
    const char* name;
    std::string_view needs;
    std::string (*attempt)();
    /// What a machine without it loses, or nothing if `cordon run` needs it.
    const char* loss = nullptr;
  };
  static constexpr Row kInNamespaces[] = {
      {"user namespaces", "", try_nothing},
      {"network namespaces", "user namespaces", try_network},
      {"veth", "network namespaces", try_veth},
      {"tproxy", "network namespaces", try_tproxy, "--net public and wide port ranges are refused"},
      {"mounts", "user namespaces", try_mounts},
      {"procfs", "mounts", try_procfs},
      {"overlay", "mounts", try_overlay, "--workspace discard copies the workspace"},
      {"tmpfs attributes", "mounts", try_tmpfs_attributes,
       "--workspace discard copies the workspace"},
  };

  std::vector<Probe> probes;
  for (const Row& row : kInNamespaces) {
    const auto needed = std::ranges::find(probes, row.needs, &Probe::name);
    if (needed != probes.end() && needed->verdict != Verdict::kOk) {
      probes.push_back({row.name, Verdict::kSkipped, "needs " + needed->name});
      continue;
    }
    probes.push_back(probe_with(row.name, row.loss == nullptr ? Verdict::kFailed : Verdict::kGap,
                                [&] { return in_namespaces(row.attempt); }));
    if (probes.back().verdict == Verdict::kGap)
      probes.back().detail += std::string(", so ") + row.loss;
  }
  probes.push_back(probe_in_child("seccomp", Verdict::kFailed, try_seccomp));
  probes.push_back(probe_in_child("landlock", Verdict::kGap, try_landlock));
  if (confine::apparmor_label().starts_with("cordon"))
    probes.push_back(probe_with("apparmor", Verdict::kGap, try_nested_namespaces));

  const auto probe_limit = [&](const char* name, const policy::Limits& limits, auto which) {
    probes.push_back(probe_with(name, Verdict::kGap, [&] { return try_limit(limits, which); }));
  };
  probe_limit("memory limit", {.memory = 1U << 30}, &limits::AppliedLimits::memory);
  probe_limit("cpu limit", {.cpus = 1}, &limits::AppliedLimits::cpus);
  probe_limit("process limit", {.pids = 512}, &limits::AppliedLimits::pids);
  return probes;
}

}  // namespace cordon::doctor
