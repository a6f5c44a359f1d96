#include "child_statuses.hpp"

#include <cerrno>
#include <utility>

namespace cordon::supervisor {
namespace {

/// More than a channel can hold, so one turn reads all that an ended child has left there.
constexpr int kStatusesPerTurn = 256;

}  // namespace

ChildStatuses::ChildStatuses(int channel, std::string sender, StatusCheck::Sender launch,
                             Handlers handlers)
    : channel_(channel),
      sender_(std::move(sender)),
      check_(launch),
      handlers_(std::move(handlers)) {
  if (channel_ >= 0) sys::set_nonblocking(channel_);
}

bool ChildStatuses::read() {
  for (int turn = 0; turn < kStatusesPerTurn; ++turn) {
    if (channel_ < 0) return false;
    errno = 0;
    auto received = confine::receive_status(channel_);
    if (!received) return errno == EAGAIN;
    if (!check_.accepts(received->status, received->fds.size())) {
      handlers_.fail("the sandbox's " + sender_ + " broke the protocol, so the sandbox was ended");
      return false;
    }
    handlers_.take(*received, sender_);
  }
  return true;
}

}  // namespace cordon::supervisor
