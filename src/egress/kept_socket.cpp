#include "kept_socket.hpp"

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <utility>

namespace cordon::egress {
namespace {

int unread_in(int socket) {
  int unread = 0;
  ::ioctl(socket, SIOCINQ, &unread);
  return unread;
}

}  // namespace

KeptSocket::KeptSocket(sys::Fd socket) : socket_(std::move(socket)) {
  before_ = bytes();
  if (before_.in > 0) before_.in -= unread_in(socket_.get());
}

KeptSocket::~KeptSocket() {
  linger at_once{};
  socklen_t size = sizeof at_once;
  ::getsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, &size);
  // close(2) resets in these two cases. A shutdown would first tell the peer that all is well.
  if (at_once.l_onoff != 0 || unread_in(socket_.get()) > 0) {
    reset();
  } else {
    ::shutdown(socket_.get(), SHUT_RDWR);
  }
}

// Connecting to AF_UNSPEC dissolves a TCP connection, and the gateway can't make another.
void KeptSocket::reset() const {
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  if (::connect(socket_.get(), &nowhere, sizeof nowhere) != 0) ::shutdown(socket_.get(), SHUT_RDWR);
}

KeptSocket::Bytes KeptSocket::bytes() const {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
  const auto since = [](std::uint64_t now, std::uint64_t then) {
    return now > then ? now - then : 0;
  };
  return {since(info.tcpi_bytes_acked, before_.out), since(info.tcpi_bytes_received, before_.in)};
}

}  // namespace cordon::egress
