#include "service_dialer.hpp"

#include <cerrno>

#include "cordon/io/socket.hpp"
#include "cordon/publish/service_channel.hpp"

namespace cordon::egress {

const policy::ServiceLink* service_named(const policy::NetworkPolicy& policy,
                                         const policy::Destination& destination) {
  for (const policy::ServiceLink& link : policy.services) {
    if (link.port == destination.port && link.name == policy::host_text(destination.host)) {
      return &link;
    }
  }
  return nullptr;
}

const policy::ServiceLink* service_behind(const policy::NetworkPolicy& policy,
                                          std::span<const policy::Permit> permits) {
  for (const policy::ServiceLink& link : policy.services) {
    for (const policy::Permit& permit : permits) {
      if (link.on_loopback && link.port == permit.port() && permit.address().is_loopback()) {
        return &link;
      }
    }
  }
  return nullptr;
}

io::Task<io::Connection> connect_to_service(asio::io_context& io, const policy::ServiceLink& link,
                                            io::Deadline deadline) {
  constexpr std::chrono::milliseconds kAskAgain{5};
  io::Connection connection;
  sys::Fd asked = publish::request_connection(link.channel, link.port);
  while (!asked && errno == EAGAIN && io::Clock::now() < deadline) {
    co_await io::pause(kAskAgain);
    asked = publish::request_connection(link.channel, link.port);
  }
  connection.error_number = asked ? EAGAIN : errno;
  if (asked) {
    io::Socket answer(io, std::move(asked));
    bool in_time = true;
    while (in_time && connection.error_number == EAGAIN) {
      in_time = co_await answer.readable(deadline);
      connection.socket = publish::take_connection(answer.fd());
      connection.error_number = connection.socket ? 0 : errno;
    }
  }
  if (connection.error_number == EAGAIN) connection.error_number = ETIMEDOUT;
  co_return connection;
}

}  // namespace cordon::egress
