#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "cordon/egress/notes.hpp"
#include "cordon/egress/tasks.hpp"

namespace cordon::egress {

/// Accepts on the published ports and relays each connection to the sandbox. An accepted socket
/// belongs to the host's network, so it stays in this process.
class Publisher {
 public:
  static constexpr std::size_t kMaxConnections = 8192;

  /// What the sandbox sends back is relayed among `deliveries`.
  Publisher(asio::io_context& io, const policy::NetworkPolicy& policy,
            std::function<sys::Fd(int)> inside_socket, Observer& observer, Tasks& deliveries);

  void serve(sys::Fd listener, std::uint16_t inside_port);
  /// Closes the listeners. Connections that are open carry on.
  void stop_accepting();

 private:
  Task<> accept_all(sys::Fd listener, std::uint16_t inside_port);
  bool admits(const policy::Address& peer) const;
  Task<> lead_inside(sys::Fd client, std::uint16_t port);

  asio::io_context& io_;
  const policy::NetworkPolicy& policy_;
  std::function<sys::Fd(int)> inside_socket_;
  Notes notes_;
  Tasks& deliveries_;
  std::optional<Tasks> acceptors_;
  Tasks connections_;
};

}  // namespace cordon::egress
