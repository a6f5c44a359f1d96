#include "cordon/egress/socket.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include <asio/posix/stream_descriptor.hpp>
#include <asio/redirect_error.hpp>
#include <asio/steady_timer.hpp>
#include <asio/use_awaitable.hpp>

namespace cordon::egress {
namespace {

using Descriptor = asio::posix::stream_descriptor;

Task<> wait_for(Descriptor& descriptor, Descriptor::wait_type what) {
  asio::error_code ignored;  // The system call that follows meets the error itself.
  auto token = asio::redirect_error(asio::use_awaitable, ignored);
  co_await descriptor.async_wait(what, token);
  co_await unwind_if_cancelled();
}

/// Not a coroutine, so that the buffer lives on the stack and an idle connection holds none.
std::optional<std::string> try_receive(int fd, std::size_t limit, int flags) {
  std::array<char, Socket::kChunk> buffer;
  const ssize_t count = ::recv(fd, buffer.data(), std::min(limit, buffer.size()), flags);
  if (count < 0) return std::nullopt;
  return std::string(buffer.data(), count);
}

/// The length of `text` through its first empty line, looking no further back than `start`.
std::optional<std::size_t> head_length(std::string_view text, std::size_t start) {
  for (std::size_t end = text.find('\n', start); end != std::string_view::npos;
       end = text.find('\n', end + 1)) {
    const std::string_view before = text.substr(0, end);
    if (before.ends_with('\n') || before.ends_with("\n\r")) return end + 1;
  }
  return std::nullopt;
}

}  // namespace

struct Socket::State {
  State(asio::io_context& io, int fd) : descriptor(io, fd), timer(io) {}

  Descriptor descriptor;
  asio::steady_timer timer;
  bool timed_out = false;
};

Socket::Socket(asio::io_context& io, sys::Fd fd)
    : state_(std::make_shared<State>(io, fd.release())) {}

Socket::~Socket() = default;

int Socket::fd() const { return state_->descriptor.native_handle(); }

sys::Fd Socket::release() {
  lift_limit();
  return sys::Fd(state_->descriptor.release());
}

Task<> Socket::readable() { return wait_for(state_->descriptor, Descriptor::wait_read); }

Task<> Socket::writable() { return wait_for(state_->descriptor, Descriptor::wait_write); }

Task<std::optional<std::string>> Socket::receive(std::size_t limit, int flags) {
  while (true) {
    co_await readable();  // Even if bytes are there: one busy stream mustn't starve the rest.
    auto bytes = try_receive(fd(), limit, flags);
    if (bytes || errno != EAGAIN) co_return bytes;
  }
}

Task<std::optional<std::string>> Socket::read_some(std::size_t limit) { return receive(limit, 0); }

Task<std::optional<std::string>> Socket::read_exactly(std::size_t count) {
  std::string bytes;
  while (bytes.size() < count) {
    const auto more = co_await read_some(count - bytes.size());
    if (!more || more->empty()) co_return std::nullopt;
    bytes += *more;
  }
  co_return bytes;
}

Task<std::optional<std::string>> Socket::read_head(std::size_t limit) {
  std::string head;
  while (head.size() < limit) {
    const std::size_t had = head.size();
    const auto seen = co_await receive(limit - had, MSG_PEEK);
    if (!seen || seen->empty()) break;
    head += *seen;
    const auto length = head_length(head, had);
    head.resize(length.value_or(head.size()));
    const auto taken = try_receive(fd(), head.size() - had, 0);
    if (!taken || taken->size() != head.size() - had) break;
    if (length) co_return head;
  }
  co_return std::nullopt;
}

Task<bool> Socket::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      co_await writable();
    } else {
      co_return false;
    }
  }
  co_return true;
}

void Socket::end_writing() const { ::shutdown(fd(), SHUT_WR); }

void Socket::limit_to(Clock::duration time) {
  state_->timer.expires_after(time);
  state_->timer.async_wait([owner = std::weak_ptr(state_)](const asio::error_code& /*unused*/) {
    // The limit may have been lifted after the timer fired and before this handler's turn.
    const auto state = owner.lock();
    if (!state || Clock::now() < state->timer.expiry()) return;
    state->timed_out = true;
    ::shutdown(state->descriptor.native_handle(), SHUT_RDWR);
  });
}

void Socket::lift_limit() { state_->timer.expires_at(Clock::time_point::max()); }

bool Socket::timed_out() const { return state_->timed_out; }

sys::ChannelPair make_stream_pair() {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0) return {};
  return {sys::Fd(ends[0]), sys::Fd(ends[1])};
}

Task<> relay(std::shared_ptr<Socket> from, std::shared_ptr<Socket> to) {
  while (true) {
    const auto bytes = co_await from->read_some();
    if (!bytes) {
      // A plain close would make a cut-off stream look whole. SHUT_RD ends the other direction.
      const linger reset{.l_onoff = 1, .l_linger = 0};
      ::setsockopt(to->fd(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
      ::shutdown(to->fd(), SHUT_RD);
      co_return;
    }
    if (bytes->empty()) co_return to->end_writing();
    const bool written = co_await to->write(*bytes);
    if (!written) co_return;
  }
}

}  // namespace cordon::egress
