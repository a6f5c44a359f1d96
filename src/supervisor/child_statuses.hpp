#pragma once

#include <functional>
#include <string>

#include "cordon/confine/status.hpp"
#include "status_check.hpp"

namespace cordon::supervisor {

/// The records that one of the sandbox's processes sends to the supervisor.
class ChildStatuses {
 public:
  struct Handlers {
    std::function<void(confine::ReceivedStatus&, const std::string& sender)> take;
    /// The sender has sent what can't be true.
    std::function<void(std::string why)> fail;
  };

  /// `channel` is borrowed, and may be -1.
  ChildStatuses(int channel, std::string sender, StatusCheck::Sender launch, Handlers handlers);

  int fd() const { return channel_; }
  /// Hands over those that are waiting. False once there will be no more.
  bool read();
  void ignore_the_rest() { channel_ = -1; }

 private:
  int channel_;
  std::string sender_;
  StatusCheck check_;
  Handlers handlers_;
};

}  // namespace cordon::supervisor
