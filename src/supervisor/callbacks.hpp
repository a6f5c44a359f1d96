#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <system_error>
#include <utility>

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>

#include "cordon/sys/fd.hpp"

// Plain callbacks on the supervisor's event loop.
namespace cordon::supervisor {

class Readers {
 public:
  explicit Readers(asio::io_context& io) : io_(io) {}

  /// Calls `handler` whenever `fd` has become readable, until it returns false.
  void add(int fd, std::function<bool()> handler) {
    await(watched_.emplace_back(io_, sys::duplicate(fd).release()), std::move(handler));
  }

 private:
  static void await(asio::posix::stream_descriptor& descriptor, std::function<bool()> handler) {
    descriptor.async_wait(asio::posix::descriptor_base::wait_read,
                          [&descriptor, handler = std::move(handler)](std::error_code error) {
                            if (!error && handler()) await(descriptor, handler);
                          });
  }

  asio::io_context& io_;
  std::list<asio::posix::stream_descriptor> watched_;
};

/// Replaces whatever `timer` was set to do.
inline void after(asio::steady_timer& timer, std::chrono::milliseconds delay,
                  std::function<void()> action) {
  timer.expires_after(delay);
  timer.async_wait([action = std::move(action)](std::error_code cancelled) {
    if (!cancelled) action();
  });
}

}  // namespace cordon::supervisor
