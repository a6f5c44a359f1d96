#include "live_steering.hpp"

#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iterator>

#include "cordon/confine/status.hpp"
#include "cordon/io/socket.hpp"
#include "cordon/netns/held_syns.hpp"
#include "cordon/netns/link.hpp"
#include "cordon/netns/steering.hpp"
#include "cordon/sys/channel.hpp"
#include "cordon/sys/process.hpp"
#include "network_plan.hpp"

namespace cordon::supervisor {
namespace {

using confine::Status;

constexpr std::string_view kStep = "change the sandbox's steering";
/// The child sends each socket in a record whose value is this, or else its open port or 0.
constexpr int kShowsHeldSyns = -1;

template <typename Item>
std::vector<Item> lacking(std::vector<Item> wanted, const std::vector<Item>& present) {
  std::erase_if(wanted, [&](const Item& item) { return std::ranges::count(present, item) > 0; });
  return wanted;
}

template <typename Item>
std::vector<Item> joined(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool same_line(const policy::Steering& a, const policy::Steering& b) {
  return a.prefix == b.prefix && a.ports == b.ports && a.to_gateway == b.to_gateway;
}

/// Not a sys::Child: threads exist by now, and only fork(3) leaves the heap usable.
struct Forked {
  Forked() : pid(::fork()) {
    if (pid < 0) sys::fail_to_start(kStep, errno);
  }
  Forked(const Forked&) = delete;
  Forked& operator=(const Forked&) = delete;
  ~Forked() {
    ::kill(pid, SIGKILL);
    ::waitpid(pid, nullptr, 0);
  }

  pid_t pid;
};

netns::Forwards listen_on_loopback(const std::vector<policy::Destination>& forwards) try {
  return netns::listen_for(forwards);
} catch (const sys::SetupError& error) {
  if (error.error_number() != EADDRINUSE) throw;
  throw sys::SetupError(error.step(), "a program in the sandbox is using that port",
                        "stop that program, and try again");
}

}  // namespace

void LiveSteering::offer(int channel, Method method, int sandbox_network,
                         std::span<const sys::Fd> tproxy_listeners) {
  const sys::Fd any(sys::check(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "open a socket"));
  const sys::Fd here(sys::check(::ioctl(any.get(), SIOCGSKNS), "open the proxy namespace"));
  std::vector<int> fds = {here.get(), sandbox_network};
  for (const sys::Fd& listener : tproxy_listeners) fds.push_back(listener.get());
  if (!sys::send_packet(channel, {reinterpret_cast<const char*>(&method), sizeof method}, fds)) {
    sys::fail("hand the network to the supervisor");
  }
}

LiveSteering::LiveSteering(asio::io_context& io, int channel, const policy::Judge& judge)
    : io_(io) {
  sys::Packet packet =
      sys::receive_packet(channel, {reinterpret_cast<char*>(&method_), sizeof method_});
  if (packet.size != sizeof method_ || packet.fds.size() < (method_.tproxy ? 3 : 2)) {
    sys::fail("take the network from the gateway", EMFILE);
  }
  proxy_network_ = std::move(packet.fds[0]);
  sandbox_network_ = std::move(packet.fds[1]);
  std::move(packet.fds.begin() + 2, packet.fds.end(), std::back_inserter(tproxy_listeners_));
  met_ = needs_of(judge);
}

LiveSteering::Needs LiveSteering::needs_of(const policy::Judge& judge) const {
  if (!method_.tproxy) {
    return {.open_ports = netns::ports_to_open(listener_lines(judge)),
            .forwards = judge.loopback_forwards()};
  }
  return {.lines = tproxy_lines(judge, method_.has_public_range),
          .held_ports = held_ports(judge.policy()),
          .forwards = judge.loopback_forwards()};
}

io::Task<std::vector<egress::GatewaySocket>> LiveSteering::follow(policy::Judge judge) {
  Needs all = needs_of(judge);
  Needs missing{.open_ports = lacking(all.open_ports, met_.open_ports),
                .held_ports = lacking(all.held_ports, met_.held_ports),
                .forwards = lacking(all.forwards, met_.forwards)};
  if (!std::ranges::equal(all.lines, met_.lines, same_line)) missing.lines = all.lines;
  all.open_ports = joined(met_.open_ports, missing.open_ports);
  all.forwards = joined(met_.forwards, missing.forwards);
  std::vector<egress::GatewaySocket> sockets;
  if (missing.lines.empty() && missing.open_ports.empty() && missing.held_ports.empty() &&
      missing.forwards.empty()) {
    co_return sockets;
  }

  if (!missing.lines.empty()) ++tables_made_;
  sys::ChannelPair channel = sys::make_channel();
  const Forked child;
  if (child.pid == 0) {
    const int to_parent = channel.far.get();
    confine::run_step(to_parent, false, kStep, [&] { work_inside(to_parent, missing, all); });
    ::_exit(0);
  }
  channel.far.reset();
  sys::set_nonblocking(channel.near.get());
  io::Socket from_child(io_, std::move(channel.near));
  while (true) {
    errno = 0;
    std::optional<confine::ReceivedStatus> received = confine::receive_status(from_child.fd());
    if (!received && errno == EAGAIN) {
      co_await from_child.readable();
      continue;
    }
    if (!received) sys::fail(kStep, ECHILD);
    const Status& status = received->status;
    if (status.kind == Status::Kind::kFailed) throw status.error();
    if (status.kind == Status::Kind::kLinked) break;
    if (received->fds.empty()) sys::fail(kStep, EMFILE);
    sockets.push_back({{status.value == kShowsHeldSyns, std::uint16_t(std::max(status.value, 0))},
                       std::move(received->fds.front())});
    confine::send_status(from_child.fd(), {.kind = Status::Kind::kNetwork});
  }
  if (!missing.lines.empty()) table_ = tables_made_;
  met_ = std::move(all);
  // Closing its netfilter socket takes the child an RCU grace period.
  io::Socket ended(io_, sys::Fd(static_cast<int>(::syscall(SYS_pidfd_open, child.pid, 0))));
  co_await ended.readable();
  co_return sockets;
}

void LiveSteering::work_inside(int channel, const Needs& missing, const Needs& all) const {
  std::vector<int> needed = {channel, proxy_network_.get(), sandbox_network_.get()};
  for (const sys::Fd& listener : tproxy_listeners_) needed.push_back(listener.get());
  sys::close_all_except(needed);
  sys::check(::prctl(PR_SET_DUMPABLE, 0), kStep);
  const sys::Fd users(sys::check(::ioctl(proxy_network_.get(), NS_GET_USERNS), kStep));
  sys::check(::setns(users.get(), CLONE_NEWUSER), kStep);
  // Each is acknowledged, so nothing is steered to a socket that the parent couldn't take.
  const auto hand_over = [&](const std::vector<sys::Fd>& sockets, int value) {
    for (const sys::Fd& socket : sockets) {
      const int fd = socket.get();
      confine::send_status(channel, {.kind = Status::Kind::kNetwork, .value = value}, {&fd, 1});
      confine::await_status(channel, Status::Kind::kNetwork);
    }
  };

  sys::check(::setns(sandbox_network_.get(), CLONE_NEWNET), kStep);
  const netns::Forwards forwards = listen_on_loopback(missing.forwards);
  hand_over(forwards.listeners, 0);
  hand_over(forwards.held_syns, kShowsHeldSyns);

  sys::check(::setns(proxy_network_.get(), CLONE_NEWNET), kStep);
  for (const std::uint16_t port : missing.open_ports) {
    hand_over(netns::listen_everywhere(port), port);
  }
  if (!missing.held_ports.empty()) {
    netns::raise_loopback();
    hand_over(netns::watch_held_syns(missing.held_ports, true), kShowsHeldSyns);
  }
  sys::Fd netfilter;
  if (!missing.lines.empty()) {
    netfilter =
        netns::steer_anew(missing.lines, tproxy_listeners_.size() > 1, tables_made_, table_);
  }
  for (const sys::Fd& listener : tproxy_listeners_) {
    if (!missing.held_ports.empty()) netns::hold_back_syns(listener, all.held_ports);
  }
  confine::send_status(channel, {.kind = Status::Kind::kLinked});
}

}  // namespace cordon::supervisor
