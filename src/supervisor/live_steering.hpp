#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cordon/egress/live.hpp"

namespace cordon::supervisor {

/// Keeps the kernel's steering and the gateway's listeners in step with a running sandbox's rules.
/// Sockets can be made only from inside a namespace, so a child enters them for a moment. A rule
/// for a name on a port that is steered already needs none of that.
class LiveSteering {
 public:
  /// How the gateway's set-up has steered.
  struct Method {
    bool tproxy = false;
    bool has_public_range = false;
  };

  /// For the gateway's set-up, from within the proxy namespace. Throws SetupError.
  static void offer(int channel, Method method, int sandbox_network,
                    std::span<const sys::Fd> tproxy_listeners);

  /// Takes up that offer. `judge` has the rules of the launch. Throws SetupError.
  LiveSteering(asio::io_context& io, int channel, const policy::Judge& judge);

  bool has_public_range() const { return method_.has_public_range; }
  /// Steers as `judge` wants, and returns the sockets that the gateway lacks for it. One at a time.
  /// Throws SetupError, and has then changed nothing.
  io::Task<std::vector<egress::GatewaySocket>> follow(policy::Judge judge);

 private:
  /// What the rules ask for. Listeners and held ports are never taken away again.
  struct Needs {
    std::vector<policy::Steering> lines;
    std::vector<std::uint16_t> open_ports;
    std::vector<policy::PortRange> held_ports;
    std::vector<policy::Destination> forwards;
  };

  Needs needs_of(const policy::Judge& judge) const;
  /// The child's whole life. Of `missing`, the lines are empty if they are unchanged.
  void work_inside(int channel, const Needs& missing, const Needs& all) const;

  asio::io_context& io_;
  Method method_;
  sys::Fd proxy_network_;
  sys::Fd sandbox_network_;
  std::vector<sys::Fd> tproxy_listeners_;
  Needs met_;
  std::uint32_t table_ = 0;  ///< The number of the nftables table that is in force.
  std::uint32_t tables_made_ = 0;
};

}  // namespace cordon::supervisor
