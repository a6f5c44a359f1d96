#include "cordon/io/tasks.hpp"

#include <unordered_map>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/co_spawn.hpp>
#include <asio/redirect_error.hpp>
#include <asio/use_awaitable.hpp>

namespace cordon::io {

struct Tasks::Running {
  std::unordered_map<Id, std::shared_ptr<asio::cancellation_signal>> signals;
  Id last_id = 0;
  Event emptied;
};

Tasks::Tasks(asio::io_context& io) : io_(io), running_(std::make_shared<Running>()) {}

Tasks::Id Tasks::spawn(Task<> task) {
  const Id id = ++running_->last_id;
  const auto signal = std::make_shared<asio::cancellation_signal>();
  running_->signals.emplace(id, signal);
  auto ended = [id, signal, owner = std::weak_ptr(running_)](const std::exception_ptr& error) {
    const auto running = owner.lock();
    if (!running) return;
    const bool cancelled = running->signals.erase(id) == 0;
    if (error && !cancelled) std::rethrow_exception(error);
    if (running->signals.empty()) running->emptied.notify();
  };
  asio::co_spawn(io_.get_executor(), std::move(task),
                 asio::bind_cancellation_slot(signal->slot(), ended));
  return id;
}

void Tasks::cancel(Id id) {
  if (const auto task = running_->signals.extract(id)) {
    task.mapped()->emit(asio::cancellation_type::terminal);
  }
}

void Tasks::cancel_all() {
  while (size() > 0) cancel(running_->signals.begin()->first);
}

std::size_t Tasks::size() const { return running_->signals.size(); }

Task<bool> Tasks::join(Deadline deadline) {
  bool in_time = true;
  while (in_time && size() > 0) in_time = co_await running_->emptied.wait(deadline);
  co_return size() == 0;
}

Task<bool> Event::wait(Deadline deadline) {
  const auto executor = co_await asio::this_coro::executor;
  const auto timer = std::make_shared<Timer>(executor, deadline);
  if (waiting_.size() == waiting_.capacity()) {
    std::erase_if(waiting_, [](const auto& waiter) { return waiter.expired(); });
  }
  waiting_.push_back(timer);
  asio::error_code notified;
  auto token = asio::redirect_error(asio::use_awaitable_t<Executor>(), notified);
  co_await timer->async_wait(token);
  co_await unwind_if_cancelled();
  co_return static_cast<bool>(notified);
}

void Event::notify() {
  for (const auto& waiter : std::exchange(waiting_, {})) {
    if (const auto timer = waiter.lock()) timer->cancel();
  }
}

Task<> pause(Clock::duration time) {
  Event never;
  co_await never.wait(after(time));
}

// Asio throws operation_aborted from any co_await of a coroutine in a cancelled task.
Task<> unwind_if_cancelled() { co_return; }

}  // namespace cordon::io
