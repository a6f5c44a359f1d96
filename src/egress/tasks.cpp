#include "cordon/egress/tasks.hpp"

#include <unordered_map>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/co_spawn.hpp>
#include <asio/redirect_error.hpp>
#include <asio/steady_timer.hpp>
#include <asio/use_awaitable.hpp>

namespace cordon::egress {

struct Tasks::Running {
  std::unordered_map<Id, std::shared_ptr<asio::cancellation_signal>> signals;
  Id last_id = 0;
  std::function<void()> on_idle;
};

Tasks::Tasks(asio::io_context& io) : io_(io), running_(std::make_shared<Running>()) {}

Tasks::~Tasks() {
  for (const auto& [id, signal] : running_->signals)
    signal->emit(asio::cancellation_type::terminal);
}

Tasks::Id Tasks::spawn(Task<> task) {
  const Id id = ++running_->last_id;
  const auto signal = std::make_shared<asio::cancellation_signal>();
  running_->signals.emplace(id, signal);
  auto ended = [id, signal, owner = std::weak_ptr(running_)](const std::exception_ptr& error) {
    const auto running = owner.lock();
    if (!running) return;
    const bool cancelled = running->signals.erase(id) == 0;
    if (error && !cancelled) std::rethrow_exception(error);
    if (running->signals.empty() && running->on_idle) std::exchange(running->on_idle, {})();
  };
  asio::co_spawn(io_, std::move(task), asio::bind_cancellation_slot(signal->slot(), ended));
  return id;
}

void Tasks::cancel(Id id) {
  if (const auto task = running_->signals.extract(id)) {
    task.mapped()->emit(asio::cancellation_type::terminal);
  }
}

std::size_t Tasks::size() const { return running_->signals.size(); }

void Tasks::when_idle(std::function<void()> callback) {
  if (running_->signals.empty()) return callback();
  running_->on_idle = std::move(callback);
}

struct Event::Timer : asio::steady_timer {
  using asio::steady_timer::steady_timer;
};

Event::Event(asio::io_context& io, Clock::duration limit)
    : timer_(std::make_unique<Timer>(io, limit)) {}

Event::~Event() = default;

void Event::set() {
  set_ = true;
  timer_->cancel();
}

Task<bool> Event::wait() {
  if (set_) co_return true;
  asio::error_code ignored;
  auto token = asio::redirect_error(asio::use_awaitable, ignored);
  co_await timer_->async_wait(token);
  co_await unwind_if_cancelled();
  co_return set_;
}

Task<> pause(asio::io_context& io, Clock::duration time) {
  Event never(io, time);
  co_await never.wait();
}

// Asio throws operation_aborted from any co_await of a coroutine in a cancelled task.
Task<> unwind_if_cancelled() { co_return; }

}  // namespace cordon::egress
