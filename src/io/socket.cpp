#include "cordon/io/socket.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <optional>

#include <asio/posix/stream_descriptor.hpp>
#include <asio/redirect_error.hpp>
#include <asio/use_awaitable.hpp>

namespace cordon::io {

struct Socket::Descriptor : asio::posix::basic_stream_descriptor<Executor> {
  using basic_stream_descriptor::basic_stream_descriptor;
};

Socket::Socket(asio::io_context& io, sys::Fd fd) : descriptor_(std::make_shared<Descriptor>(io)) {
  asio::error_code error;
  descriptor_->assign(fd.get(), error);
  if (!error) fd.release();
}

int Socket::fd() const { return descriptor_->native_handle(); }

sys::Fd Socket::release() { return sys::Fd(descriptor_->release()); }

void Socket::close() {
  asio::error_code ignored;
  descriptor_->close(ignored);
}

void Socket::hang_up(const std::function<bool()>& receive) const {
  constexpr int kMillisecondsPerLook = 50;
  const Deadline deadline = after(std::chrono::milliseconds(500));
  ::shutdown(fd(), SHUT_WR);
  pollfd state{.fd = fd(), .events = POLLIN};
  while (receive() && Clock::now() < deadline) ::poll(&state, 1, kMillisecondsPerLook);
}

Task<bool> Socket::wait(Ready ready, Deadline deadline) {
  if (!descriptor_->is_open()) co_return false;
  const auto interrupt = [weak = std::weak_ptr(descriptor_)](asio::error_code cancelled) {
    const std::shared_ptr<Descriptor> descriptor = weak.lock();
    if (descriptor && !cancelled) descriptor->cancel(cancelled);
  };
  std::optional<Timer> timer;
  if (deadline != kNever)
    timer.emplace(descriptor_->get_executor(), deadline).async_wait(interrupt);
  const auto type = ready == Ready::kToRead    ? Descriptor::wait_read
                    : ready == Ready::kToWrite ? Descriptor::wait_write
                                               : Descriptor::wait_error;
  asio::error_code error;
  auto token = asio::redirect_error(asio::use_awaitable_t<Executor>(), error);
  co_await descriptor_->async_wait(type, token);
  co_await unwind_if_cancelled();
  const bool usable = !error || error == asio::error::operation_aborted;
  co_return usable && descriptor_->is_open() && Clock::now() < deadline;
}

std::optional<std::uint64_t> queued(int socket, unsigned long queue) {
  int count = 0;
  return ::ioctl(socket, queue, &count) == 0 ? std::optional(count) : std::nullopt;
}

sys::ChannelPair make_stream_pair() {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0) return {};
  return {sys::Fd(ends[0]), sys::Fd(ends[1])};
}

}  // namespace cordon::io
