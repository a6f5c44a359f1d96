#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "cordon/egress/egress.hpp"
#include "cordon/io/tasks.hpp"
#include "cordon/wire/control.hpp"

namespace cordon::egress {

class Transfer;

struct OpenConnection {
  Attempt attempt;
  std::uint64_t bytes_out = 0;
  std::uint64_t bytes_in = 0;
};

/// A socket that the gateway needs for a new rule.
struct GatewaySocket {
  wire::control::AddSocket purpose;
  sys::Fd socket;
};

/// What a named sandbox can do to its network while it runs.
class Live {
 public:
  /// From now on the supervisor keeps each origin's socket too, to count its bytes and to end it.
  bool keeps_sockets = false;
  /// Holds a destination for an answer. Gives the refusal, or nothing once a rule allows it.
  /// While this is empty, every question is refused.
  std::function<io::Task<std::optional<Attempt>>(policy::Destination)> ask;
  /// Called when the command has ended.
  std::function<void()> on_finish;

  /// Gives the gateway what it needs for rules that the supervisor's Judge has just gained. The
  /// channel keeps its order, so it has them before any answer that they led to. One at a time.
  void send_change(std::span<const policy::Rule> added, std::vector<GatewaySocket> sockets);
  /// False unless the gateway says by then that the last change is in force.
  io::Task<bool> await_change(io::Deadline deadline);

  /// Resets each connection whose host or address the rule denies. Returns how many those were.
  std::size_t end_denied(const policy::Rule& deny);
  std::vector<OpenConnection> connections() const;

 private:
  friend class ControlServer;
  friend class Transfer;

  std::function<void(wire::control::Message, sys::Fd)> to_gateway_;
  std::set<Transfer*> open_;
  std::uint32_t last_change_ = 0;
  wire::control::Commit confirmed_;
  io::Event confirmation_;
};

}  // namespace cordon::egress
