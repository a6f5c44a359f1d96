#include "cgroup_site.hpp"

#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "kernel_text.hpp"
#include "user_scope.hpp"

namespace cordon::limits {
namespace {

template <typename Number>
void tighten(std::optional<Number>& limit, std::optional<Number> other) {
  if (other && (!limit || *other < *limit)) limit = other;
}

/// The machine's root is the one cgroup that may have both processes and controlled children.
bool is_machine_root(const Cgroup& cgroup) {
  return cgroup.is_top() && cgroup.read("cgroup.type").empty();
}

/// Its gateway may be there already, and a step of `cordon job` has the job's own process too.
bool holds_only_cordon(const Cgroup& cgroup) {
  return std::ranges::all_of(cgroup.processes(), [](pid_t pid) {
    if (pid == ::getpid()) return true;
    const bool related = pid == ::getppid() || parent_of_process(pid) == ::getpid();
    return related && sys::read_link("/proc/" + std::to_string(pid) + "/exe") ==
                          sys::read_link("/proc/self/exe");
  });
}

/// systemd expects to be able to start further processes, such as ExecReload=, in such a cgroup.
bool is_undelegated_service(const Cgroup& cgroup) {
  const char* path = cgroup.path().c_str();
  return cgroup.path().ends_with(".service") && ::getxattr(path, "user.delegate", nullptr, 0) < 0 &&
         ::getxattr(path, "trusted.delegate", nullptr, 0) < 0;
}

CgroupSite nowhere(std::string cause, std::string remedy) {
  return {.obstacle = {std::move(cause), std::move(remedy)}};
}

CgroupSite moving_to(CgroupSite::Kind kind, const Cgroup& own, const Cgroup& base, bool wrote) {
  const CallerLimits left_behind = CallerLimits::between(own, base);
  if (left_behind.deliberate && !wrote) {
    return nowhere("the sandbox stays under the limits of " + own.path(), "name a limit");
  }
  return {.kind = kind, .base = base, .left_behind = left_behind};
}

CgroupSite explain_refusal(const Cgroup& own) {
  if (own.is_writable()) {
    return nowhere("other processes share the cgroup " + own.path(),
                   "start cordon as its only process, or move them to a child: `cd " + own.path() +
                       " && mkdir main && xargs -n1 <cgroup.procs >main/cgroup.procs`");
  }
  // An ordinary user is refused by the files' modes first.
  if (struct statvfs mount{};
      ::statvfs(own.path().c_str(), &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0) {
    return nowhere("/sys/fs/cgroup is read-only, as in most containers",
                   "set the limit on the container, or make its cgroup writable (Docker 28: "
                   "--security-opt writable-cgroups=true; Podman: --security-opt "
                   "unmask=/sys/fs/cgroup)");
  }
  return nowhere(
      "the cgroup " + own.path() + " isn't delegated to you, and no systemd runs for you",
      "log in through systemd (libpam-systemd), run `sudo loginctl enable-linger " +
          std::to_string(::geteuid()) + "`, or give the service Delegate=yes");
}

}  // namespace

CallerLimits CallerLimits::between(Cgroup from, const Cgroup& to) {
  CallerLimits limits;
  for (; !from.contains(to); from = from.parent()) {
    tighten(limits.memory, from.number("memory.max"));
    tighten(limits.cpus, cpus_in(from.read("cpu.max")));
    tighten(limits.pids, from.number("pids.max"));
    limits.deliberate = limits.deliberate || limits.memory || limits.cpus ||
                        from.number("memory.high") || !from.read("cpuset.cpus").empty() ||
                        !from.read("io.max").empty();
  }
  return limits;
}

CgroupSite CgroupSite::find(bool wrote) {
  const std::optional<Cgroup> own = Cgroup::of_process(::getpid());
  if (!own) {
    return nowhere("this machine has no cgroup v2 at /sys/fs/cgroup",
                   "boot with systemd.unified_cgroup_hierarchy=1");
  }
  const bool writable = own->is_writable();
  if (writable && is_machine_root(*own)) return {.kind = Kind::kReady, .base = *own};

  std::optional<CgroupSite> beside;
  if (!own->is_top() && own->parent().is_writable()) {
    beside = moving_to(Kind::kReady, *own, own->parent(), wrote);
  }
  if (writable && holds_only_cordon(*own)) {
    const bool leaves_nothing =
        beside && beside->kind == Kind::kReady && !beside->left_behind.deliberate;
    if (!leaves_nothing || !is_undelegated_service(*own)) {
      return {.kind = Kind::kOccupied, .base = *own};
    }
  }
  if (beside) return *beside;

  // The user's systemd stops at the last logout, which must not end a service's sandbox unasked.
  const Cgroup slice = UserScope::slice();
  if ((wrote || slice.contains(*own)) && UserScope::is_offered()) {
    return moving_to(Kind::kUserScope, *own, slice, wrote);
  }
  return explain_refusal(*own);
}

Obstacle missing_controller(const Cgroup& base, const std::string& controller) {
  const std::string name = "the " + controller + " controller";
  if (!Cgroup::top().lists("cgroup.controllers", controller)) {
    if (!is_machine_root(Cgroup::top())) {
      return {"this container wasn't given " + name, "delegate it on the host"};
    }
    return {"the kernel's cgroup v2 lacks " + name, "boot with cgroup_enable=" + controller};
  }
  if (base.path().find("/user@") != std::string::npos) {
    return {"systemd doesn't delegate " + name + " to users",
            "run `sudo systemctl edit user@.service`, add Delegate=cpu memory pids under "
            "[Service], and log in again"};
  }
  return {name + " isn't delegated to " + base.path(),
          "have +" + controller + " written to cgroup.subtree_control in the cgroups above it"};
}

TemporaryLeafCgroup::TemporaryLeafCgroup(const Cgroup& base)
    : leaf_(base.child("cordon-supervisor")) {
  const auto take = [&](pid_t pid) { return leaf_.take(pid); };
  if ((leaf_.create() || errno == EEXIST) && std::ranges::all_of(base.processes(), take)) return;
  const int error = errno;
  move_back();
  sys::fail("move into " + leaf_.path(), error);
}

void TemporaryLeafCgroup::move_back() const {
  const Cgroup base = leaf_.parent();
  // The kernel refuses both steps while another run has a cgroup here.
  base.write("cgroup.subtree_control", "-memory -cpu -pids");
  for (const pid_t pid : leaf_.processes()) base.take(pid);
  leaf_.remove();
}

}  // namespace cordon::limits
