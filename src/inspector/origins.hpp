#pragma once

#include <list>
#include <memory>
#include <optional>

#include "inspection.hpp"
#include "link.hpp"
#include "tls.hpp"

namespace cordon::inspector {

/// What the inspector's connections share.
struct Context {
  asio::io_context& io;
  Rulebook& book;
  Tls& tls;
  /// Takes in the settings that the supervisor has sent meanwhile.
  std::function<void()> catch_up;
};

/// The connections to the origin that serve one client. HTTP/2 needs one, and HTTP/1 one for each
/// exchange that is under way.
class Origins {
 public:
  struct Calls {
    std::function<void()> wake;
    /// Asks the supervisor for another connection, and returns the id that dialled() will get.
    std::function<std::uint32_t(wire::control::Protocol)> dial;
  };

  /// `socket` is the connection that the supervisor made for the client.
  Origins(Context& context, const policy::Destination& destination, Calls calls, std::uint32_t id,
          sys::Fd socket);
  Origins(const Origins&) = delete;
  Origins& operator=(const Origins&) = delete;
  ~Origins() { close(); }

  /// In clear text the origin is spoken to as the client spoke, and in TLS as it chooses.
  void speak(bool tls, bool http2);
  /// Sends the request, or has a connection made for it. Returns whether anything changed.
  bool place(const std::shared_ptr<Inspection>& inspection);
  void dialled(std::uint32_t id, sys::Fd socket, policy::Reason failure);
  /// Both return whether anything changed.
  bool receive();
  bool send();

  /// What hasn't left this machine yet, and what has.
  std::uint64_t unsent() const;
  std::uint64_t bytes_sent() const;
  /// Frees empty buffers, and returns the memory that it still holds.
  std::size_t trim();
  /// Ends them all. `lost` bytes of the client's never reached one, and `cut` blames cordon.
  void close(std::uint64_t lost = 0, bool cut = false);

 private:
  struct Origin {
    std::uint32_t id = 0;
    std::shared_ptr<Inspection> first;  ///< What it is being made for.
    std::optional<Link> link;
    std::unique_ptr<OriginEnd> end;
  };

  void connect(Origin& origin, sys::Fd socket);
  void finish_connecting(Origin& origin);
  void report_closed(Origin& origin, std::uint64_t lost = 0, bool cut = false);

  Context& context_;
  const policy::Destination& destination_;
  Calls calls_;
  std::uint32_t spare_id_;  ///< 0 once the first connection has been used or closed.
  sys::Fd spare_;
  bool tls_ = false;
  bool clear_http2_ = false;
  bool origin_speaks_http1_ = false;
  std::list<Origin> origins_;
};

}  // namespace cordon::inspector
