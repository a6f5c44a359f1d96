#include "loop.hpp"

#include <asio/co_spawn.hpp>
#include <asio/post.hpp>
#include <asio/redirect_error.hpp>
#include <asio/use_awaitable.hpp>
#include <optional>

namespace cordon::gateway {

void Loop::spawn(Task<> task) {
  asio::co_spawn(io_, std::move(task), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
}

void Loop::stop() {
  stopping_ = true;
  for (const std::function<void()>& interrupt : interrupts_) interrupt();
}

Task<bool> Loop::pause(Clock::duration duration) {
  if (duration == Clock::duration::zero()) {
    co_await asio::post(io_, asio::use_awaitable);
  } else {
    Event silence(*this);
    co_await silence.wait(after(duration));
  }
  co_return !stopping_;
}

Task<bool> Event::wait(Deadline deadline) {
  if (loop_.stopping_) co_return false;
  const auto entry = loop_.interrupts_.emplace(loop_.interrupts_.end(), [this] { notify(); });
  timer_.expires_at(deadline);
  asio::error_code interrupted;
  auto token = asio::redirect_error(asio::use_awaitable, interrupted);
  co_await timer_.async_wait(token);
  loop_.interrupts_.erase(entry);
  co_return interrupted && !loop_.stopping_;
}

Socket::Socket(Loop& loop, sys::Fd fd)
    : loop_(loop), descriptor_(std::make_shared<Descriptor>(loop.io_)) {
  asio::error_code error;
  descriptor_->assign(fd.get(), error);
  if (!error) fd.release();
}

void Socket::close() {
  asio::error_code ignored;
  descriptor_->close(ignored);
}

Task<bool> Socket::wait(Descriptor::wait_type type, Deadline deadline) {
  if (loop_.stopping_ || !descriptor_->is_open()) co_return false;
  const auto interrupt = [weak = std::weak_ptr(descriptor_)](asio::error_code cancelled = {}) {
    const std::shared_ptr<Descriptor> descriptor = weak.lock();
    if (descriptor && !cancelled) descriptor->cancel(cancelled);
  };
  std::optional<asio::steady_timer> timer;
  if (deadline != kNever) timer.emplace(loop_.io_, deadline).async_wait(interrupt);
  const auto entry = loop_.interrupts_.emplace(loop_.interrupts_.end(), std::cref(interrupt));
  asio::error_code error;
  auto token = asio::redirect_error(asio::use_awaitable, error);
  co_await descriptor_->async_wait(type, token);
  loop_.interrupts_.erase(entry);
  const bool usable = !error || error == asio::error::operation_aborted;
  co_return usable && !loop_.stopping_ && descriptor_->is_open() && Clock::now() < deadline;
}

}  // namespace cordon::gateway
