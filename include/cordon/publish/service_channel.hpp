#pragma once

#include <cstdint>
#include <optional>

#include "cordon/sys/fd.hpp"

// How a job's step reaches a service, with no port or path on the host. The step's supervisor sends
// a port number on a channel that it inherited. The service's supervisor connects to that port in
// its own sandbox, and sends the socket back. Many steps share the channel, so each request brings
// a socket of its own for the answer.
namespace cordon::publish {

/// Returns what becomes readable with the answer. On failure: empty, with errno set (EAGAIN if the
/// service has many requests waiting).
sys::Fd request_connection(int channel, std::uint16_t port);
/// The socket in that answer. On failure: empty, with errno set (EAGAIN if it hasn't come yet, and
/// EPIPE if the service has ended).
sys::Fd take_connection(int answer);

struct ConnectionRequest {
  std::uint16_t port = 0;
  sys::Fd answer;
};

/// On failure: nothing, with errno set (EPIPE once no step can ask any more).
std::optional<ConnectionRequest> receive_request(int channel);
/// Sends `socket`, or `error_number` if that is empty.
void answer_request(const ConnectionRequest& request, const sys::Fd& socket, int error_number);

}  // namespace cordon::publish
