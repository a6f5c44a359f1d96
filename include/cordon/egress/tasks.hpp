#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include <asio/awaitable.hpp>
#include <asio/io_context.hpp>

namespace cordon::egress {

using Clock = std::chrono::steady_clock;

template <typename T = void>
using Task = asio::awaitable<T>;

/// Owns running coroutines. A cancelled one only unwinds, from the Event or Socket that it waits
/// on, so what it borrows may be destroyed at once.
class Tasks {
 public:
  using Id = std::size_t;

  explicit Tasks(asio::io_context& io);
  Tasks(const Tasks&) = delete;
  Tasks& operator=(const Tasks&) = delete;
  /// Cancels them all.
  ~Tasks();

  /// The task may have run to its end by the time this returns.
  Id spawn(Task<> task);
  void cancel(Id id);
  std::size_t size() const;
  /// Calls `callback` once, as soon as no task is left.
  void when_idle(std::function<void()> callback);

 private:
  struct Running;
  asio::io_context& io_;
  std::shared_ptr<Running> running_;
};

/// Something that any number of tasks can wait for, up to a deadline.
class Event {
 public:
  Event(asio::io_context& io, Clock::duration limit);
  ~Event();

  /// Wakes the tasks that are waiting, and those that come later.
  void set();
  /// Whether it was set before the deadline. The caller keeps the Event alive meanwhile.
  Task<bool> wait();

 private:
  struct Timer;
  std::unique_ptr<Timer> timer_;
  bool set_ = false;
};

Task<> pause(asio::io_context& io, Clock::duration time);

/// Unwinds the calling task if it has been cancelled. Follows every wait.
Task<> unwind_if_cancelled();

}  // namespace cordon::egress
