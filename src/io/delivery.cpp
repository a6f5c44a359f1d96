#include "cordon/io/delivery.hpp"

#include <algorithm>

namespace cordon::io {

bool Tally::needs_telling(bool command_has_ended) const {
  // Clients of TLS and HTTP/2 say goodbye to servers that have already closed.
  constexpr std::uint64_t kLongestGoodbye = 4096;
  return cut ? lost > 0 : command_has_ended && lost > kLongestGoodbye;
}

std::string Tally::describe(const std::string& destination) const {
  return "sending to " + destination + " was cut short: " + std::to_string(delivered) +
         " bytes were delivered, and at least " + std::to_string(lost) + " were not";
}

Deliveries::~Deliveries() {
  while (!open_.empty()) (*open_.begin())->waive();
}

Task<> Deliveries::drain(Tasks& senders, Clock::duration idle, Clock::duration stall) {
  std::uint64_t seen = 0;
  Deadline give_up = after(stall);
  while (!co_await senders.join(after(idle))) {
    std::uint64_t delivered = 0;
    bool waiting = more_is_waiting && more_is_waiting();
    for (const Delivery* delivery : open_) {
      const Tally tally = delivery->tally();
      delivered += tally.delivered;
      waiting = waiting || tally.lost > 0;
    }
    if (std::exchange(seen, delivered) != delivered) give_up = after(stall);
    if (!waiting || Clock::now() >= give_up) break;
  }
  cut();
}

void Deliveries::cut() {
  while (!open_.empty()) (*open_.begin())->settle(true);
}

Delivery::Delivery(Deliveries& all, Stream& from, Stream& to,
                   std::function<void(const Tally&)> settled)
    : all_(&all), from_(from), to_(to), settled_(std::move(settled)) {
  all.open_.insert(this);
}

// Once everything has been sent, the kernel sees to the rest, as it does for a program outside.
Tally Delivery::tally() const {
  const std::uint64_t waiting = from_.unread() + to_.unsent();
  if (waiting == 0) return {.delivered = to_.bytes_written()};
  // TLS and a rewritten head make more bytes than the command sent.
  const std::uint64_t written = std::min(to_.bytes_written(), from_.bytes_read());
  return {written - std::min(written, to_.unconfirmed()), waiting};
}

void Delivery::settle(bool cut) {
  if (all_ == nullptr) return;
  Tally result = tally();
  result.cut = cut && result.lost > 0;
  // A plain close would make the part look like the whole.
  if (result.cut) to_.reset();
  const auto settled = std::move(settled_);
  waive();
  settled(result);
}

void Delivery::waive() {
  if (all_ != nullptr) std::exchange(all_, nullptr)->open_.erase(this);
  settled_ = nullptr;
}

}  // namespace cordon::io
