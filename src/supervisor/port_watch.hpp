#pragma once

#include <optional>

#include "callbacks.hpp"
#include "journal.hpp"
#include "unpublished_ports.hpp"

namespace cordon::supervisor {

/// Looks now and then for servers that listen on a port which isn't published, and says so.
class PortWatch {
 public:
  /// `proc` is the sandbox's procfs.
  PortWatch(asio::io_context& io, const policy::Judge& judge, int proc, Journal& journal)
      : proc_(proc), journal_(journal), timer_(io) {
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
    for (const std::string& line : ports_->look(proc_)) journal_.note(line);
    after(timer_, UnpublishedPorts::kBetweenLooks, [this] { look(); });
  }

  int proc_;
  Journal& journal_;
  asio::steady_timer timer_;
  std::optional<UnpublishedPorts> ports_;
  bool stopped_ = false;
};

}  // namespace cordon::supervisor
