#include "cordon/sys/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

#include "cordon/sys/error.hpp"
#include "cordon/sys/packet_fds.hpp"

namespace cordon::sys {
namespace {

struct alignas(cmsghdr) Control {
  char bytes[CMSG_SPACE(sizeof(int) * kMaxFdsPerPacket)] = {};
};

}  // namespace

ChannelPair make_channel() {
  int ends[2];
  check(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), "create a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

bool send_packet(int channel, std::string_view bytes, std::span<const int> fds) {
  if (fds.size() > kMaxFdsPerPacket) {
    errno = EINVAL;
    return false;
  }
  iovec data{.iov_base = const_cast<char*>(bytes.data()), .iov_len = bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  Control control;
  if (!fds.empty()) {
    message.msg_control = control.bytes;
    message.msg_controllen = CMSG_SPACE(fds.size_bytes());
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(fds.size_bytes());
    std::memcpy(CMSG_DATA(header), fds.data(), fds.size_bytes());
  }
  return TEMP_FAILURE_RETRY(::sendmsg(channel, &message, MSG_NOSIGNAL)) >= 0;
}

long receive_packet_into(int channel, std::span<char> buffer, PacketFds& fds) {
  iovec data{.iov_base = buffer.data(), .iov_len = buffer.size()};
  Control control;
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes,
                 .msg_controllen = sizeof control.bytes};
  const long size = TEMP_FAILURE_RETRY(::recvmsg(channel, &message, MSG_CMSG_CLOEXEC));
  if (size < 0) return size;

  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header != nullptr && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
    int numbers[kMaxFdsPerPacket];
    const std::size_t length = header->cmsg_len - CMSG_LEN(0);
    std::memcpy(numbers, CMSG_DATA(header), length);
    for (std::size_t at = 0; at < length / sizeof(int); ++at) fds[at].reset(numbers[at]);
  }
  if ((message.msg_flags & MSG_TRUNC) == 0) return size;
  fds = {};
  errno = EMSGSIZE;
  return -1;
}

Packet receive_packet(int channel, std::span<char> buffer) {
  PacketFds fds;
  Packet packet{.size = receive_packet_into(channel, buffer, fds)};
  for (Fd& fd : fds) {
    if (fd) packet.fds.push_back(std::move(fd));
  }
  return packet;
}

}  // namespace cordon::sys
