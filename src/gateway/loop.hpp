#pragma once

#include <utility>
// Asio 1.22 uses std::exchange without including it.
#include <asio/awaitable.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>
#include <chrono>
#include <functional>
#include <list>
#include <memory>

#include "cordon/sys/fd.hpp"

namespace cordon::gateway {

/// g++ 12.2 corrupts a coroutine that has co_await in a condition and no variable in its outermost
/// scope (GCC bug 106188), and mishandles temporaries in an awaited call: name both.
template <typename Result = void>
using Task = asio::awaitable<Result>;

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
inline constexpr Deadline kNever = Deadline::max();

inline Deadline after(Clock::duration duration) { return Clock::now() + duration; }

/// The gateway's one thread. Stopping fails every wait, so each task unwinds by its ordinary path.
class Loop {
 public:
  void spawn(Task<> task);
  /// Returns when no task is left.
  void run() { io_.run(); }
  void stop();
  bool stopping() const { return stopping_; }
  /// Lets the other tasks run. False once stopping.
  Task<bool> pause(Clock::duration duration = {});

 private:
  friend class Event;
  friend class Socket;

  asio::io_context io_{ASIO_CONCURRENCY_HINT_UNSAFE};
  std::list<std::function<void()>> interrupts_;
  bool stopping_ = false;
};

/// A condition variable for one waiting task.
class Event {
 public:
  explicit Event(Loop& loop) : loop_(loop), timer_(loop.io_) {}

  /// False at the deadline, or once the loop is stopping.
  Task<bool> wait(Deadline deadline = kNever);
  void notify() { timer_.cancel(); }

 private:
  Loop& loop_;
  asio::steady_timer timer_;
};

/// A socket that tasks wait on. True from a wait means "try again", and no more than that. False
/// means that the deadline has passed, the socket is closed, or the loop is stopping.
class Socket {
 public:
  Socket(Loop& loop, sys::Fd fd);

  int fd() const { return descriptor_->native_handle(); }
  void close();

  Task<bool> readable(Deadline deadline = kNever) { return wait(Descriptor::wait_read, deadline); }
  Task<bool> writable(Deadline deadline = kNever) { return wait(Descriptor::wait_write, deadline); }
  Task<bool> troubled() { return wait(Descriptor::wait_error, kNever); }

 private:
  using Descriptor = asio::posix::stream_descriptor;

  Task<bool> wait(Descriptor::wait_type type, Deadline deadline);

  Loop& loop_;
  std::shared_ptr<Descriptor> descriptor_;  ///< A timer that has fired may outlive the socket.
};

}  // namespace cordon::gateway
