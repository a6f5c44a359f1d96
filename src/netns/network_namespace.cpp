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
#include "cordon/sys/process.hpp"

namespace cordon::netns {
namespace {

/// Allocates nothing. Returns -1, with errno set, on failure.
int try_to_enter_new_network() {
  if (::unshare(CLONE_NEWNET) != 0) return -1;
  const sys::Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::string_view("lo").copy(request.ifr_name, IFNAMSIZ);
  request.ifr_flags = IFF_UP;
  if (!socket || ::ioctl(socket.get(), SIOCSIFFLAGS, &request) != 0) return -1;
  return ::ioctl(socket.get(), SIOCGSKNS);
}

int make_network(void* result) {
  static_cast<sys::Fd*>(result)->reset(try_to_enter_new_network());
  return 0;
}

}  // namespace

sys::Fd enter_new_network() {
  return confine::with_remedies(confine::Facility::kNetworkNamespace, [] {
    return sys::Fd(sys::check(try_to_enter_new_network(), "create a network namespace"));
  });
}

// A thread would still count toward the limit on processes for a moment after it was joined.
NetworkInTheMaking::NetworkInTheMaking()
    : maker_(::clone(make_network, std::end(stack_), CLONE_VM | CLONE_FILES, &network_)) {
  if (maker_ > 0) sys::nudge_to_another_cpu(maker_);
}

sys::Fd NetworkInTheMaking::take() {
  if (maker_ > 0) sys::check(::waitpid(maker_, nullptr, __WALL), "create a network namespace");
  // If the other process has failed, trying here says why.
  return network_ ? std::move(network_) : enter_new_network();
}

}  // namespace cordon::netns
