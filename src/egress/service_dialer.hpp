#pragma once

#include <span>

#include "cordon/io/connect.hpp"
#include "cordon/policy/judge.hpp"

// Connections from a job's step to the job's services.
namespace cordon::egress {

/// The service that `destination` names, or null.
const policy::ServiceLink* service_named(const policy::NetworkPolicy& policy,
                                         const policy::Destination& destination);

/// The service behind one of these checked addresses, or null. The rule that opens a service's port
/// on loopback also permits any name that resolves there, and none may lead to the host's own port.
const policy::ServiceLink* service_behind(const policy::NetworkPolicy& policy,
                                          std::span<const policy::Permit> permits);

/// Fails with EPIPE if the service isn't running.
io::Task<io::Connection> connect_to_service(asio::io_context& io, const policy::ServiceLink& link,
                                            io::Deadline deadline);

}  // namespace cordon::egress
