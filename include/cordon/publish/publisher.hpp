#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "cordon/io/connect.hpp"
#include "cordon/io/delivery.hpp"
#include "cordon/policy/network.hpp"
#include "cordon/publish/service_channel.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::publish {

/// Accepts on the published ports and relays each connection to the sandbox. An accepted socket
/// belongs to the host's network, so it stays in this process.
class Publisher {
 public:
  static constexpr std::size_t kMaxConnections = 8192;

  struct Hooks {
    /// Gives a new TCP socket of the sandbox's network in that address family, or an empty Fd.
    /// With errno set to EAGAIN, there will be one soon.
    std::function<sys::Fd(int)> inside_socket;
    std::function<void(const std::string&)> note;
    std::function<void(const std::string& peer, const io::Tally&)> settled;
  };

  Publisher(asio::io_context& io, const policy::NetworkPolicy& policy, Hooks hooks);

  void serve(sys::Fd listener, std::uint16_t inside_port);
  /// If the sandbox is a job's service, answers the steps that ask for its ports.
  void serve_steps();
  /// Closes the listeners. Connections that are open carry on.
  void stop_accepting() { acceptors_.cancel_all(); }
  /// The command has ended: waits until its last answers have gone out.
  io::Task<> finish() { return deliveries_.drain(senders_); }
  /// Cuts what is left.
  void stop() { deliveries_.cut(); }

 private:
  io::Task<> accept_all(sys::Fd listener, std::uint16_t inside_port);
  bool admits(const policy::Address& peer) const;
  io::Task<> answer_steps(sys::Fd channel);
  io::Task<> answer_step(ConnectionRequest request);
  io::Task<io::Connection> connect_inside(std::uint16_t port);
  io::Task<> relay_inside(sys::Fd client, std::string peer, std::uint16_t port);
  io::Task<> send_answers(std::shared_ptr<io::Stream> inside, std::shared_ptr<io::Stream> outside,
                          std::string peer);

  asio::io_context& io_;
  const policy::NetworkPolicy& policy_;
  Hooks hooks_;
  io::Deliveries deliveries_;
  io::Tasks senders_;
  io::Tasks acceptors_;
  io::Tasks connections_;
};

}  // namespace cordon::publish
