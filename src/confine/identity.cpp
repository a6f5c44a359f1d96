#include "cordon/confine/identity.hpp"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "cordon/confine/capabilities.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::confine {
namespace {

constexpr std::uint32_t kRootAppearsAs = 1000;
constexpr std::uint32_t kNobody = 65534;
// Above the ranges of /etc/subuid and systemd's containers, and below 2^31 with any pid added.
constexpr std::uint32_t kUnusedIds = 1'900'000'000;

std::optional<policy::UserIds> unprivileged_ids() {
  if (!has_capability(CAP_SETUID) || !has_capability(CAP_SETGID)) return std::nullopt;
  const std::string uids = sys::read_file("/proc/self/uid_map").value_or("");
  const std::string gids = sys::read_file("/proc/self/gid_map").value_or("");
  // An id for each run keeps the kernel's per-user budgets apart.
  for (const std::uint32_t id : {kUnusedIds + static_cast<std::uint32_t>(::getpid()), kNobody}) {
    if (is_mapped(uids, id) && is_mapped(gids, id)) return policy::UserIds{id, id};
  }
  return std::nullopt;
}

std::string one_id(std::uint32_t inside, std::uint32_t host) {
  return std::to_string(inside) + ' ' + std::to_string(host) + " 1";
}

}  // namespace

bool is_mapped(const std::string& map, std::uint32_t id) {
  unsigned long first = 0;
  unsigned long count = 0;
  int length = 0;
  for (const char* line = map.c_str();
       std::sscanf(line, "%lu %*u %lu%n", &first, &count, &length) == 2; line += length) {
    if (id >= first && id - first < count) return true;
  }
  return false;
}

Identity choose_identity(const std::optional<policy::UserIds>& wanted) {
  const policy::UserIds caller{::geteuid(), ::getegid()};
  if (caller.uid != 0) return {.inside = wanted.value_or(caller), .host = caller};
  if (wanted) return {.inside = *wanted, .host = *wanted, .root_caller = true};
  return {.inside = {kRootAppearsAs, kRootAppearsAs},
          .host = unprivileged_ids().value_or(caller),
          .root_caller = true};
}

Identity keeping_callers_ids(Identity identity) {
  identity.host = {::geteuid(), ::getegid()};
  return identity;
}

void map_ids(pid_t child, const Identity& identity) {
  const std::string proc = "/proc/" + std::to_string(child) + '/';
  if (identity.keeps_root_uid() && !has_capability(CAP_SETFCAP)) {
    throw sys::SetupError("map root's uid", "the kernel asks for CAP_SETFCAP",
                          "start cordon as an ordinary user (Docker: --user 1000), or keep that "
                          "capability (--cap-add SETFCAP)");
  }
  // Shedding a group can gain access (think of mode 0604), so the kernel refuses an
  // unprivileged gid_map while setgroups(2) is still allowed.
  if (!identity.switches_ids()) sys::write_file(proc + "setgroups", "deny");
  sys::write_file(proc + "uid_map", one_id(identity.inside.uid, identity.host.uid));
  sys::write_file(proc + "gid_map", one_id(identity.inside.gid, identity.host.gid));
}

void assume_ids(const Identity& identity) {
  if (!identity.switches_ids()) return;
  const auto [uid, gid] = identity.inside;
  // Capabilities survive: the kernel clears them only on leaving this namespace's uid 0, which is
  // never mapped.
  // The C library's wrappers would wait for threads that only this process's parent has.
  if (::getgroups(0, nullptr) > 0) {
    sys::check(::syscall(SYS_setgroups, 0, nullptr), "leave root's groups");
  }
  sys::check(::syscall(SYS_setresgid, gid, gid, gid), "take the sandbox's group id");
  sys::check(::syscall(SYS_setresuid, uid, uid, uid), "take the sandbox's user id");
}

}  // namespace cordon::confine
