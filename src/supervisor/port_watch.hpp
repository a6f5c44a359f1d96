#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "callbacks.hpp"
#include "unpublished_ports.hpp"

namespace cordon::supervisor {

/// Looks now and then for servers that listen on a port which isn't published, and says so.
class PortWatch {
 public:
  using Say = std::function<void(const std::string&)>;

  /// `proc` is the sandbox's procfs.
  PortWatch(asio::io_context& io, const policy::Judge& judge, int proc, Say say)
      : proc_(proc), say_(std::move(say)), timer_(io) {
    after(timer_, UnpublishedPorts::kFirstLook, [this, &judge] {
      if (stopped_) return;
      ports_.emplace(judge);
      look();
    });
  }

  void stop() { stopped_ = true; }

 private:
  void look() {
    if (stopped_ || ports_->has_said_enough()) return;
    for (const std::string& line : ports_->look(proc_)) say_(line);
    after(timer_, UnpublishedPorts::kBetweenLooks, [this] { look(); });
  }

  int proc_;
  Say say_;
  asio::steady_timer timer_;
  std::optional<UnpublishedPorts> ports_;
  bool stopped_ = false;
};

}  // namespace cordon::supervisor
