#include "cordon/supervisor/gateway_process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "cordon/confine/capabilities.hpp"
#include "cordon/confine/remedy.hpp"
#include "cordon/confine/seccomp.hpp"
#include "cordon/confine/status.hpp"
#include "cordon/gateway/gateway.hpp"
#include "cordon/netns/held_syns.hpp"
#include "cordon/netns/link.hpp"
#include "cordon/netns/network_namespace.hpp"
#include "cordon/netns/steering.hpp"
#include "cordon/sys/execute_self.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/process.hpp"
#include "cordon/wire/dns.hpp"
#include "live_steering.hpp"
#include "network_plan.hpp"

namespace cordon::supervisor {
namespace {

using confine::Status;
using policy::LinkAddresses;

class GatewaySetup {
 public:
  GatewaySetup(const GatewayLaunch& launch, const policy::Judge& judge)
      : launch_(launch),
        judge_(judge),
        addresses_(LinkAddresses::within(judge.policy().synthetic_range)) {}

  /// Returns the sockets of a network that is complete, in a process that is confined.
  gateway::Sockets run() {
    static constexpr confine::Step<GatewaySetup> kSetup[] = {
        {"create the sandbox's network namespace", &GatewaySetup::supply_sandbox},
        {"create the proxy namespace", &GatewaySetup::enter_own_network},
        {"open its sockets", &GatewaySetup::listen},
        {"steer connections", &GatewaySetup::steer},
        {"offer the network for live changes", &GatewaySetup::offer_network},
        {"hold back SYNs to private services", &GatewaySetup::hold_back_syns},
        {"create the link", &GatewaySetup::link},
        {"wait for init, and take its ids", &GatewaySetup::take_ids_and_root},
        {"confine itself", &GatewaySetup::confine_self},
    };
    for (const auto& step : kSetup) {
      confine::run_step(launch_.status, launch_.timed, step.name, [&] { (this->*step.action)(); });
    }
    confine::send_status(launch_.init, {.kind = Status::Kind::kLinked});
    for (const int channel : {launch_.init, launch_.status}) ::close(channel);
    netfilter_.reset();
    return std::move(sockets_);
  }

 private:
  void supply_sandbox() {
    sandbox_network_ = netns::enter_new_network();
    confine::send_status(launch_.init, {.kind = Status::Kind::kNetwork},
                         std::array{sandbox_network_.get()});
  }

  void enter_own_network() {
    if (::unshare(CLONE_NEWNET) == 0) return;
    const int error = errno;
    throw confine::with_remedy(confine::Facility::kNetworkNamespace,
                               {"create the proxy namespace", sys::error_text(error), {}, error});
  }

  void listen() {
    sockets_.control.reset(launch_.control);
    sockets_.dns_tcp = netns::listen_tcp(addresses_.gateway, wire::dns::kPort);
    if (judge_.policy().proxy_env) {
      sockets_.http_proxy = netns::listen_tcp(addresses_.gateway, LinkAddresses::kHttpProxyPort);
      sockets_.socks_proxy = netns::listen_tcp(addresses_.gateway, LinkAddresses::kSocksProxyPort);
    }
    sockets_.rejected_packets = netns::watch_rejected_packets();
  }

  void steer() {
    const policy::NetworkPolicy& network = judge_.policy();
    sockets_.has_public_range = !launch_.synthetic_range_is_given &&
                                std::ranges::none_of(network.rules, names_public_range);
    netns::Steered steered;
    try {
      steered = netns::steer_with_tproxy(tproxy_lines(judge_, sockets_.has_public_range));
      tell(Status::Kind::kProtection, "tproxy");
    } catch (const sys::SetupError&) {
      steered = netns::steer_with_listeners(listener_lines(judge_));
      tell(Status::Kind::kProtection, "listeners");
      tell(
          Status::Kind::kNote,
          "the kernel has no nftables tproxy, so a blocked connection to an allowed port opens and "
          "is then reset; run `sudo modprobe nft_tproxy` to have it fail at once");
      if (network.ask) {
        tell(Status::Kind::kNote,
             "without tproxy, --ask asks only about ports 22, 80 and 443 and those in the rules");
      }
    }
    sockets_.transparent = std::move(steered.listeners);
    sockets_.open_ports = std::move(steered.open_ports);
    netfilter_ = std::move(steered.netfilter);
  }

  void offer_network() {
    if (launch_.offer < 0) return;
    const sys::Fd channel(launch_.offer);
    const bool tproxy = static_cast<bool>(netfilter_);
    LiveSteering::offer(channel.get(), {tproxy, sockets_.has_public_range}, sandbox_network_.get(),
                        tproxy ? sockets_.transparent : std::span<const sys::Fd>());
  }

  void hold_back_syns() {
    const std::vector<policy::PortRange> ports = held_ports(judge_.policy());
    if (ports.empty() || !netfilter_) return;
    netns::raise_loopback();
    for (const sys::Fd& listener : sockets_.transparent) netns::hold_back_syns(listener, ports);
    sockets_.held_syns = netns::watch_held_syns(ports, true);
  }

  void link() {
    netns::Forwards forwards =
        netns::link_sandbox(sandbox_network_.get(), addresses_, judge_.loopback_forwards());
    std::ranges::move(forwards.listeners, std::back_inserter(sockets_.transparent));
    std::ranges::move(forwards.held_syns, std::back_inserter(sockets_.held_syns));
    // Until it has a route, the kernel takes any address for a broadcast, and won't answer from it.
    sockets_.dns_udp = netns::listen_udp(addresses_.gateway, wire::dns::kPort);
  }

  /// Init sends kEmptyRoot after the ids have been mapped.
  void take_ids_and_root() {
    const confine::ReceivedStatus received =
        confine::await_status(launch_.init, Status::Kind::kEmptyRoot, 1);
    confine::assume_ids(received.status.identity);
    sys::die_with_parent();
    sys::check(::fchdir(received.fds.front().get()), "enter the gateway's empty root");
  }

  void confine_self() {
    sys::check(::prctl(PR_SET_DUMPABLE, 0), "shield the gateway from debuggers");
    sys::check(::chroot("."), "enter the gateway's empty root");
    confine::drop_capabilities();
    confine::load_filter(confine::shipped_filter(confine::ShippedFilter::kGateway));
  }

  void tell(Status::Kind kind, std::string_view text) const {
    confine::send_status(launch_.status, Status::with_text(kind, "steering", text));
  }

  const GatewayLaunch& launch_;
  const policy::Judge& judge_;
  LinkAddresses addresses_;
  gateway::Sockets sockets_;
  sys::Fd netfilter_;
  /// Kept open, so that the link outlives the command while its last bytes are delivered.
  sys::Fd sandbox_network_;
};

}  // namespace

sys::Child start_gateway_process(const GatewayLaunch& launch,
                                 const policy::NetworkPolicy& network) {
  const std::string step = "execute the gateway (/proc/self/exe)";
  const sys::Fd file(sys::check(::memfd_create("gateway", MFD_CLOEXEC), step));
  if (!sys::write_all(file.get(), launch.pack(network))) sys::fail(step);
  sys::check(::lseek(file.get(), 0, SEEK_SET), step);
  return sys::Child::spawn([&] {
    confine::with_remedies(confine::Facility::kUserNamespace,
                           [] { sys::check(::unshare(CLONE_NEWUSER), "create a user namespace"); });
    sys::die_with_parent();
    const std::vector<int> kept = {file.get(), launch.init, launch.status, launch.control,
                                   launch.offer};
    sys::close_all_except(kept);
    for (const int fd : kept) {
      if (fd >= 0) sys::check(::fcntl(fd, F_SETFD, 0), step);
    }
    confine::keep_capabilities_across_exec();
    sys::execute_self(kGatewayName, std::to_string(file.get()).c_str());
    sys::fail(step);
  });
}

int serve_as_gateway(const char* argument) {
  ::prctl(PR_SET_NAME, kGatewayName);
  policy::NetworkPolicy network;
  const GatewayLaunch launch = GatewayLaunch::unpack(
      sys::read_all(sys::Fd(std::stoi(argument)).get(), SIZE_MAX).value(), network);
  const policy::Judge judge(std::move(network));
  const gateway::Limits limits = gateway::Limits{}.within_descriptors(sys::raise_fd_limit());
  GatewaySetup setup(launch, judge);
  return gateway::serve(judge, setup.run(), limits) ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace cordon::supervisor
