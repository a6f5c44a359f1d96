#include "netlink.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>

#include "cordon/sys/error.hpp"

namespace cordon::netns {
namespace {

constexpr std::size_t kMaxMessage = 4096;

void check_built(bool built) {
  if (!built) sys::fail("build a netlink request", ENOMEM);
}

}  // namespace

Request::Request(int type, int flags, const void* data, std::size_t size)
    : message_(::nlmsg_alloc_size(kMaxMessage), ::nlmsg_free) {
  check_built(message_ && ::nlmsg_put(message_.get(), 0, 0, type, 0, NLM_F_REQUEST | flags));
  header(data, size);
}

Request& Request::header(const void* data, std::size_t size) {
  check_built(::nlmsg_append(message_.get(), const_cast<void*>(data), size, NLMSG_ALIGNTO) == 0);
  return *this;
}

Request& Request::bytes(int type, std::span<const std::uint8_t> value) {
  check_built(::nla_put(message_.get(), type, static_cast<int>(value.size()), value.data()) == 0);
  return *this;
}

Request& Request::text(int type, const std::string& value) {
  check_built(::nla_put_string(message_.get(), type, value.c_str()) == 0);
  return *this;
}

Request& Request::number(int type, std::uint32_t value) {
  check_built(::nla_put_u32(message_.get(), type, value) == 0);
  return *this;
}

Request& Request::big_endian(int type, std::uint32_t value) { return number(type, htonl(value)); }

Request& Request::nest(int type, const std::function<void()>& fill) {
  nlattr* start = ::nla_nest_start(message_.get(), type | NLA_F_NESTED);
  check_built(start != nullptr);
  fill();
  check_built(::nla_nest_end(message_.get(), start) == 0);
  return *this;
}

std::string_view Request::encoded() const {
  const nlmsghdr* head = ::nlmsg_hdr(message_.get());
  return {reinterpret_cast<const char*>(head), NLMSG_ALIGN(head->nlmsg_len)};
}

Netlink::Netlink(int protocol) : socket_(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol)) {
  if (socket_) return;
  constexpr const char* kStep = "open a netlink socket";
  if (errno != EAFNOSUPPORT) sys::fail(kStep);
  throw sys::SetupError(
      kStep, "a seccomp filter around cordon forbids it",
      "in a systemd service, add AF_NETLINK to RestrictAddressFamilies=", EAFNOSUPPORT);
}

int Netlink::commit() {
  const std::string batch = std::exchange(batch_, {});
  answer_.clear();
  if (::send(fd(), batch.data(), batch.size(), 0) < 0) return errno;

  // The kernel works through a batch inside send(), so by now every failure has its answer.
  int first_error = 0;
  alignas(nlmsghdr) std::array<char, kMaxMessage> buffer{};
  auto* head = reinterpret_cast<nlmsghdr*>(buffer.data());
  while (::recv(fd(), buffer.data(), buffer.size(), MSG_DONTWAIT) > 0) {
    const auto* payload = static_cast<const char*>(::nlmsg_data(head));
    if (head->nlmsg_type != NLMSG_ERROR) {
      answer_.assign(payload, std::min<std::size_t>(::nlmsg_datalen(head), kMaxMessage / 2));
    } else if (first_error == 0) {
      first_error = -static_cast<const nlmsgerr*>(::nlmsg_data(head))->error;
    }
  }
  return first_error == 0 && errno != EAGAIN ? errno : first_error;
}

}  // namespace cordon::netns
