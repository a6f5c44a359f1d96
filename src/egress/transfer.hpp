#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "cordon/egress/egress.hpp"
#include "cordon/egress/live.hpp"
#include "cordon/upstream/connector.hpp"
#include "cordon/wire/control.hpp"
#include "kept_socket.hpp"

namespace cordon::egress {

/// The Observer, and what all connections share in speaking to it.
struct Reporter {
  static constexpr std::size_t kMaxNotes = 20;

  /// Says each line once, and only so many, since the command or a peer can provoke them at will.
  void note(const std::string& text) {
    if (said.size() < kMaxNotes && said.insert(text).second) observer.note(text);
  }

  void tell_loss(const std::string& destination, const io::Tally& tally) const {
    if (tally.needs_telling(command_has_ended)) observer.lost(tally.describe(destination));
  }

  Observer& observer;
  bool command_has_ended = false;
  std::set<std::string> said;
  Live live;
};

/// Whether a deny rule covers the attempt's host, or the address that it led to.
bool is_denied(const policy::Judge& judge, const Attempt& attempt);

/// The record of one connection that the gateway asked for. Each hop that carries its bytes holds
/// it, and it is reported when the last of them lets go.
class Transfer final : public upstream::ConnectionObserver {
 public:
  Transfer(Reporter& reporter, Attempt first) : attempt(std::move(first)), reporter_(reporter) {}

  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() override;

  /// A plain HTTP request counts as allowed or failed only once `asked_proxy` has answered it.
  void connected(Attempt made, std::string asked_proxy);
  /// Keeps `socket` until closed(), if the sandbox is a named one. False for lack of a descriptor.
  bool keep(const sys::Fd& socket);
  /// Ends the connection if its socket is kept, so nobody may be using that any more.
  void closed(const wire::control::Closed& counts);

  void answered(int status) override;
  void failed(policy::Reason reason, const std::string& detail) override;
  void overdue() override;
  void settled(const io::Tally& tally) override;

  Attempt attempt;
  std::optional<KeptSocket> origin;

 private:
  void announce();

  Reporter& reporter_;
  std::string asked_proxy_;
  bool announced_ = false;
  std::optional<wire::control::Closed> closed_;
  io::Tally later_{.delivered = UINT64_MAX};  ///< The worst of the hops after the gateway.
};

}  // namespace cordon::egress
