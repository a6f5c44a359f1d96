#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <utility>  // Asio 1.22 uses std::exchange without including it.
#include <vector>

#include <asio/awaitable.hpp>
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>

namespace cordon::io {

/// Asio's default would hide the loop behind a type-erased executor, which every wait copies.
using Executor = asio::io_context::executor_type;
using Timer = asio::steady_timer::rebind_executor<Executor>::other;

/// g++ 12.2 corrupts a coroutine that has co_await in a condition and no variable in its outermost
/// scope (GCC bug 106188), and mishandles temporaries in an awaited call: name both.
template <typename Result = void>
using Task = asio::awaitable<Result, Executor>;

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
inline constexpr Deadline kNever = Deadline::max();

inline Deadline after(Clock::duration duration) { return Clock::now() + duration; }

/// A condition variable for tasks.
class Event {
 public:
  /// False at the deadline.
  Task<bool> wait(Deadline deadline = kNever);
  /// Wakes the tasks that are waiting now.
  void notify();

 private:
  std::vector<std::weak_ptr<Timer>> waiting_;
};

/// Owns running coroutines. A cancelled one only unwinds, from the Event or Socket that it waits
/// on, so what it borrows may be destroyed at once.
class Tasks {
 public:
  using Id = std::size_t;

  explicit Tasks(asio::io_context& io);
  Tasks(const Tasks&) = delete;
  Tasks& operator=(const Tasks&) = delete;
  ~Tasks() { cancel_all(); }

  /// The task may have run to its end by the time this returns.
  Id spawn(Task<> task);
  void cancel(Id id);
  void cancel_all();
  std::size_t size() const;
  /// Waits until no task is left. False at the deadline.
  Task<bool> join(Deadline deadline = kNever);

 private:
  struct Running;
  asio::io_context& io_;
  std::shared_ptr<Running> running_;
};

Task<> pause(Clock::duration time);

/// Unwinds the calling task if it has been cancelled. Follows every wait.
Task<> unwind_if_cancelled();

}  // namespace cordon::io
