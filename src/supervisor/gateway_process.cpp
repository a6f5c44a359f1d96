#include "cordon/supervisor/gateway_process.hpp"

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
#include "gateway_handover.hpp"
#include "live_steering.hpp"
#include "network_plan.hpp"

namespace cordon::supervisor {
namespace {

using confine::Status;
using policy::LinkAddresses;

class NetworkBuilder {
 public:
  explicit NetworkBuilder(const GatewayLaunch& launch)
      : launch_(launch), addresses_(LinkAddresses::within(launch.judge.policy().synthetic_range)) {}

  void leave_caller() {
    sys::die_with_parent();
    sys::close_all_except({launch_.init, launch_.status, launch_.control, launch_.offer});
  }

  void supply_sandbox() {
    kept_.sandbox_network = netns::enter_new_network();
    confine::send_status(launch_.init, {.kind = Status::Kind::kNetwork},
                         std::array{kept_.sandbox_network.get()});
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
    if (launch_.judge.policy().proxy_env) {
      sockets_.http_proxy = netns::listen_tcp(addresses_.gateway, LinkAddresses::kHttpProxyPort);
      sockets_.socks_proxy = netns::listen_tcp(addresses_.gateway, LinkAddresses::kSocksProxyPort);
    }
    sockets_.rejected_packets = netns::watch_rejected_packets();
  }

  void steer() {
    const policy::NetworkPolicy& network = launch_.judge.policy();
    sockets_.has_public_range = !launch_.synthetic_range_is_given &&
                                std::ranges::none_of(network.rules, names_public_range);
    netns::Steered steered;
    try {
      steered = netns::steer_with_tproxy(tproxy_lines(launch_.judge, sockets_.has_public_range));
      tell(Status::Kind::kProtection, "tproxy");
    } catch (const sys::SetupError&) {
      steered = netns::steer_with_listeners(listener_lines(launch_.judge));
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
    kept_.netfilter = std::move(steered.netfilter);
  }

  void offer_network() {
    if (launch_.offer < 0) return;
    const sys::Fd channel(launch_.offer);
    const bool tproxy = static_cast<bool>(kept_.netfilter);
    LiveSteering::offer(channel.get(), {tproxy, sockets_.has_public_range},
                        kept_.sandbox_network.get(),
                        tproxy ? sockets_.transparent : std::span<const sys::Fd>());
  }

  void hold_back_syns() {
    const std::vector<policy::PortRange> ports = held_ports(launch_.judge.policy());
    if (ports.empty() || !kept_.netfilter) return;
    netns::raise_loopback();
    for (const sys::Fd& listener : sockets_.transparent) netns::hold_back_syns(listener, ports);
    sockets_.held_syns = netns::watch_held_syns(ports, true);
  }

  void link() {
    netns::Forwards forwards = netns::link_sandbox(kept_.sandbox_network.get(), addresses_,
                                                   launch_.judge.loopback_forwards());
    std::ranges::move(forwards.listeners, std::back_inserter(sockets_.transparent));
    std::ranges::move(forwards.held_syns, std::back_inserter(sockets_.held_syns));
    // Until it has a route, the kernel takes any address for a broadcast, and won't answer from it.
    sockets_.dns_udp = netns::listen_udp(addresses_.gateway, wire::dns::kPort);
  }

  void execute() {
    const std::string step = "execute the gateway (/proc/self/exe)";
    kept_.network = launch_.judge.policy();
    kept_.init.reset(launch_.init);
    kept_.status.reset(launch_.status);
    kept_.timed = launch_.timed;
    const sys::Fd file(sys::check(::memfd_create("gateway", 0), step));
    if (!sys::write_all(file.get(), kept_.pack())) sys::fail(step);
    sys::check(::lseek(file.get(), 0, SEEK_SET), step);
    confine::keep_capabilities_across_exec();
    sys::execute_self(kGatewayName, std::to_string(file.get()).c_str());
    sys::fail(step);
  }

 private:
  void tell(Status::Kind kind, std::string_view text) const {
    confine::send_status(launch_.status, Status::with_text(kind, "steering", text));
  }

  const GatewayLaunch& launch_;
  LinkAddresses addresses_;
  GatewayHandover kept_;
  gateway::Sockets& sockets_ = kept_.sockets;
};

constexpr confine::Step<NetworkBuilder> kSetup[] = {
    {"close inherited descriptors", &NetworkBuilder::leave_caller},
    {"create the sandbox's network namespace", &NetworkBuilder::supply_sandbox},
    {"create the proxy namespace", &NetworkBuilder::enter_own_network},
    {"open its sockets", &NetworkBuilder::listen},
    {"steer connections", &NetworkBuilder::steer},
    {"offer the network for live changes", &NetworkBuilder::offer_network},
    {"hold back SYNs to private services", &NetworkBuilder::hold_back_syns},
    {"create the link", &NetworkBuilder::link},
    {"execute itself anew", &NetworkBuilder::execute},
};

/// Init sends kEmptyRoot after the ids have been mapped.
void take_ids_and_root(int init) {
  const confine::ReceivedStatus received = confine::await_status(init, Status::Kind::kEmptyRoot, 1);
  confine::assume_ids(received.status.identity);
  sys::die_with_parent();
  sys::check(::fchdir(received.fds.front().get()), "enter the gateway's empty root");
}

void confine_gateway() {
  sys::check(::prctl(PR_SET_DUMPABLE, 0), "shield the gateway from debuggers");
  sys::check(::chroot("."), "enter the gateway's empty root");
  confine::drop_capabilities();
  confine::load_filter(confine::shipped_filter(confine::ShippedFilter::kGateway));
}

}  // namespace

int run_gateway(const GatewayLaunch& launch) {
  NetworkBuilder builder(launch);
  for (const auto& step : kSetup) {
    confine::run_step(launch.status, launch.timed, step.name, [&] { (builder.*step.action)(); });
  }
  return EXIT_FAILURE;
}

int serve_as_gateway(const char* handover) {
  ::prctl(PR_SET_NAME, kGatewayName);
  GatewayHandover kept =
      GatewayHandover::unpack(sys::read_all(sys::Fd(std::stoi(handover)).get(), SIZE_MAX).value());
  const gateway::Limits limits = gateway::Limits{}.within_descriptors(sys::raise_fd_limit());
  const int status = kept.status.get();
  confine::run_step(status, kept.timed, "wait for init, and take its ids",
                    [&] { take_ids_and_root(kept.init.get()); });
  confine::run_step(status, kept.timed, "confine itself", confine_gateway);
  confine::send_status(kept.init.get(), {.kind = Status::Kind::kLinked});
  for (sys::Fd* fd : {&kept.init, &kept.status, &kept.netfilter}) fd->reset();
  const policy::Judge judge(std::move(kept.network));
  return gateway::serve(judge, std::move(kept.sockets), limits) ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace cordon::supervisor
