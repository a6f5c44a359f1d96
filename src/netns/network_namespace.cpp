#include "cordon/netns/network_namespace.hpp"

#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string_view>

#include "cordon/confine/remedy.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/process.hpp"

namespace cordon::netns {
namespace {

sys::Fd open_proc() { return sys::open_at(AT_FDCWD, "/proc", O_PATH); }

/// The command has no capability, so it couldn't listen below port 1024 even where its caller can.
/// The setting is the namespace's own. It stays as it is where /proc/sys is read-only.
void free_low_ports(const sys::Fd& proc) {
  const sys::Fd setting(
      ::openat(proc.get(), "sys/net/ipv4/ip_unprivileged_port_start", O_WRONLY | O_CLOEXEC));
  if (setting) sys::write_all(setting.get(), "0");
}

/// Allocates nothing. Returns -1, with errno set, on failure.
int try_to_enter_new_network(const sys::Fd& proc) {
  if (::unshare(CLONE_NEWNET) != 0) return -1;
  free_low_ports(proc);
  const sys::Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::string_view("lo").copy(request.ifr_name, IFNAMSIZ);
  request.ifr_flags = IFF_UP;
  if (!socket || ::ioctl(socket.get(), SIOCSIFFLAGS, &request) != 0) return -1;
  return ::ioctl(socket.get(), SIOCGSKNS);
}

}  // namespace

sys::Fd enter_new_network() {
  return confine::with_remedies(confine::Facility::kNetworkNamespace, [] {
    return sys::Fd(sys::check(try_to_enter_new_network(open_proc()), "create a network namespace"));
  });
}

// A thread would still count toward the limit on processes for a moment after it was joined.
NetworkInTheMaking::NetworkInTheMaking()
    : proc_(open_proc()), maker_(::clone(make, std::end(stack_), CLONE_VM | CLONE_FILES, this)) {
  if (maker_ > 0) sys::nudge_to_another_cpu(maker_);
}

int NetworkInTheMaking::make(void* self) {
  auto& it = *static_cast<NetworkInTheMaking*>(self);
  it.network_.reset(try_to_enter_new_network(it.proc_));
  return 0;
}

sys::Fd NetworkInTheMaking::take() {
  if (maker_ > 0) sys::check(::waitpid(maker_, nullptr, __WALL), "create a network namespace");
  proc_.reset();
  // If the other process has failed, trying here says why.
  return network_ ? std::move(network_) : enter_new_network();
}

}  // namespace cordon::netns
