#include <arpa/inet.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <optional>

#include "cordon/confine/seccomp.hpp"
#include "cordon/sys/process.hpp"

namespace cordon::confine {
namespace {

struct Listener {
  Listener() {
    socklen_t length = sizeof address;
    EXPECT_EQ(::bind(socket.get(), place(), length), 0);
    EXPECT_EQ(::listen(socket.get(), 32), 0);
    ::getsockname(socket.get(), place(), &length);
  }
  sockaddr* place() { return reinterpret_cast<sockaddr*>(&address); }
  bool was_reached() const { return bool(sys::Fd(::accept(socket.get(), nullptr, nullptr))); }

  sys::Fd socket{::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)};
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

/// The errno of `call`, or 0, on a TCP socket that is free to be connected.
int error_of(const std::function<long(int)>& call, std::optional<ShippedFilter> filter) {
  const sys::Fd socket(::socket(AF_INET, SOCK_STREAM, 0));
  const auto body = [&] {
    if (filter) load_filter(shipped_filter(*filter));
    // Before _exit a sanitizer makes calls that the filter refuses, and then exits with 1, as EPERM
    // is.
    return static_cast<int>(::syscall(SYS_exit_group, call(socket.get()) < 0 ? errno : 0));
  };
  return sys::exit_code_of(sys::Child::start(body).wait());
}

TEST(GatewayFilter, APassedSocketCannotBeConnectedAnew) {
  Listener other;
  constexpr socklen_t kLength = sizeof(sockaddr_in);
  char byte = 'x';
  iovec data{&byte, 1};
  mmsghdr batch{
      {.msg_name = other.place(), .msg_namelen = kLength, .msg_iov = &data, .msg_iovlen = 1}};
  const std::function<long(int)> ways[] = {
      [&](int fd) { return ::connect(fd, other.place(), kLength); },
      [&](int fd) { return ::sendto(fd, &byte, 1, MSG_FASTOPEN, other.place(), kLength); },
      [&](int fd) { return ::sendmsg(fd, &batch.msg_hdr, MSG_FASTOPEN | MSG_NOSIGNAL); },
      [&](int fd) { return ::sendmmsg(fd, &batch, 1, MSG_FASTOPEN); },
  };
  for (const auto& way : ways) {
    EXPECT_EQ(error_of(way, ShippedFilter::kGateway), EPERM);
    EXPECT_EQ(error_of(way, ShippedFilter::kInspector), EPERM);
    EXPECT_FALSE(other.was_reached());
    EXPECT_EQ(error_of(way, std::nullopt), 0);
    EXPECT_TRUE(other.was_reached());
  }
}

TEST(GatewayFilter, NothingIsOpenedListenedOnOrSignalled) {
  const int on = 1;
  const pid_t test = ::getpid();
  const sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const auto bind_loopback = [&](int fd) {
    return ::bind(fd, reinterpret_cast<const sockaddr*>(&loopback), sizeof loopback);
  };
  const std::function<long(int)> calls[] = {
      [](int) { return ::socket(AF_INET, SOCK_STREAM, 0); },
      bind_loopback,
      [&](int fd) {
        std::ignore = bind_loopback(fd);
        return ::listen(fd, 1);
      },
      [&](int fd) { return ::setsockopt(fd, SOL_TCP, TCP_FASTOPEN_CONNECT, &on, sizeof on); },
      [&](int fd) { return ::fcntl(fd, F_SETOWN, test); },
      [](int) { return ::open("/dev/null", O_RDONLY); },
      [&](int) { return ::kill(test, 0); },
      [](int) { return ::execl("/bin/true", "true", nullptr); },
  };
  for (const auto& call : calls) {
    EXPECT_EQ(error_of(call, ShippedFilter::kGateway), EPERM) << &call - calls;
    EXPECT_EQ(error_of(call, ShippedFilter::kInspector), EPERM) << &call - calls;
    EXPECT_EQ(error_of(call, std::nullopt), 0) << &call - calls;
  }
}

}  // namespace
}  // namespace cordon::confine
