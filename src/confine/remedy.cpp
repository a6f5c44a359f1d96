#include "cordon/confine/remedy.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <string>

#include "cordon/confine/apparmor.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::confine {
namespace {

struct Diagnosis {
  std::string cause;
  std::string remedy;
};
using Finding = std::optional<Diagnosis>;

std::string first_line(const std::string& path) {
  const std::string text = sys::read_file(path).value_or("");
  return text.substr(0, text.find_first_of(std::string_view("\n\0", 2)));
}

Finding namespace_quota(Facility facility) {
  for (const std::string kind : {"user", "mnt", "pid", "ipc", "uts", "net", "cgroup"}) {
    const std::string name = "max_" + kind + "_namespaces";
    if (first_line("/proc/sys/user/" + name) == "0") {
      return Diagnosis{"the sysctl user." + name + " is 0",
                       "run `sudo sysctl -w user." + name + "=16384`"};
    }
  }
  // A new user namespace shows limits of its own, not the ones above it that refused.
  const std::string name = facility == Facility::kNetworkNamespace ? "net" : "user";
  return Diagnosis{"the limit on such namespaces is reached",
                   "run `sudo sysctl -w user.max_" + name + "_namespaces=16384`"};
}

Finding debian_switch() {
  if (first_line("/proc/sys/kernel/unprivileged_userns_clone") != "0") return std::nullopt;
  return Diagnosis{"the sysctl kernel.unprivileged_userns_clone is 0",
                   "run `sudo sysctl -w kernel.unprivileged_userns_clone=1`"};
}

/// Ubuntu lets an unconfined program make a user namespace, then denies it every capability there.
Finding apparmor_restriction() {
  const std::string label = apparmor_label();
  const bool restricts =
      first_line("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1";
  if (!label.starts_with("unprivileged_userns") && (!restricts || label.ends_with(')'))) {
    return std::nullopt;
  }
  const std::string path = sys::read_link("/proc/self/exe").value_or("'");
  const std::string program = policy::has(path, '\'') ? "cordon" : "'" + path + "'";
  const std::string file = "/etc/apparmor.d/" + apparmor_profile_name();
  return Diagnosis{"AppArmor restricts user namespaces to programs whose profile allows them",
                   "run `" + program + " doctor --apparmor-profile | sudo tee " + file +
                       " && sudo apparmor_parser -r " + file + "`"};
}

Finding apparmor_confinement() {
  const std::string label = apparmor_label();
  if (!label.ends_with("(enforce)")) return std::nullopt;
  return Diagnosis{"the AppArmor profile " + label + " forbids it",
                   "allow userns, mount and pivot_root in that profile (Docker: --security-opt "
                   "apparmor=unconfined; Kubernetes: appArmorProfile type Unconfined)"};
}

Finding seccomp_filter() {
  if (::prctl(PR_GET_SECCOMP) == 0) return std::nullopt;
  return Diagnosis{"a seccomp filter around cordon forbids it",
                   "allow namespaces, the mount calls and pivot_root in that filter, or lift it "
                   "(Docker: --security-opt seccomp=unconfined; Kubernetes: seccompProfile type "
                   "Unconfined; systemd: RestrictNamespaces=no, and @mount in SystemCallFilter=)"};
}

/// A container on Ubuntu has two suspects. The kernel itself would call these flags invalid.
Finding filtered_namespaces() {
  if (::unshare(CLONE_NEWUSER | CLONE_PTRACE) != 0 && errno == EINVAL) return std::nullopt;
  return seccomp_filter();
}

Finding chrooted() {
  struct statx root{};
  if (::statx(AT_FDCWD, "/", 0, 0, &root) != 0 ||
      (root.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) {
    return std::nullopt;
  }
  return Diagnosis{"the kernel allows none in a chroot",
                   "enter the tree with pivot_root, as `systemd-nspawn` does"};
}

/// A new procfs would show what the mounts cover, so the kernel refuses one.
Finding masked_proc() {
  const std::string mounts = sys::read_file("/proc/self/mounts").value_or("");
  for (const std::string_view line : sys::split(mounts, '\n')) {
    const auto fields = sys::split(line, ' ');
    if (fields.size() < 2 || !fields[1].starts_with("/proc/") ||
        fields[1] == "/proc/sys/fs/binfmt_misc") {
      continue;
    }
    return Diagnosis{
        "a mount masks " + std::string(fields[1]) + ", so the kernel refuses a new procfs",
        "unmask /proc (Docker: --security-opt systempaths=unconfined; Podman: "
        "--security-opt unmask=/proc/*; Kubernetes: procMount Unmasked with hostUsers "
        "false; systemd: ProtectKernelTunables=no, ProtectKernelLogs=no and "
        "ProtectHostname=no)"};
  }
  return std::nullopt;
}

Finding first_of(std::initializer_list<Finding (*)()> suspects) {
  for (const auto suspect : suspects) {
    if (Finding finding = suspect()) return finding;
  }
  return std::nullopt;
}

Finding diagnose(Facility facility, int error) {
  const bool is_namespace =
      facility == Facility::kUserNamespace || facility == Facility::kNetworkNamespace;
  if (is_namespace && error == ENOSPC) return namespace_quota(facility);
  if (is_namespace && error == EINVAL) {
    return Diagnosis{"the kernel was built without such namespaces",
                     "use one with CONFIG_USER_NS and CONFIG_NET_NS"};
  }
  if (facility == Facility::kOverlay && error == ENODEV) {
    return Diagnosis{"the kernel has no overlay file system", "run `sudo modprobe overlay`"};
  }
  if (error != EPERM && error != EACCES) return std::nullopt;
  if (facility == Facility::kUserNamespace) {
    return first_of({chrooted, debian_switch, filtered_namespaces, apparmor_restriction,
                     seccomp_filter, apparmor_confinement});
  }
  if (facility == Facility::kProcfs && error == EPERM) {
    if (Finding finding = masked_proc()) return finding;
  }
  // AppArmor answers EACCES, and filters mostly EPERM.
  return error == EACCES ? first_of({apparmor_restriction, apparmor_confinement})
                         : first_of({seccomp_filter, apparmor_restriction});
}

}  // namespace

sys::SetupError with_remedy(Facility facility, const sys::SetupError& error) {
  const Finding finding =
      error.remedy().empty() ? diagnose(facility, error.error_number()) : Finding();
  if (!finding) return error;
  return {error.step(), finding->cause, finding->remedy, error.error_number()};
}

}  // namespace cordon::confine
