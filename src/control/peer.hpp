#pragma once

#include <sys/types.h>

#include <optional>

#include "cordon/sys/fd.hpp"

namespace cordon::control {

struct Peer {
  pid_t pid;
  sys::Fd pidfd;
};

/// The process at the other end of a Unix socket, if it is alive, has this one's user, and is in
/// this one's PID namespace. Every sandbox has a PID namespace of its own, and nothing can leave
/// one.
std::optional<Peer> trusted_peer(int socket);

}  // namespace cordon::control
