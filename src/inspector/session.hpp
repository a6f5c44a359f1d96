#pragma once

#include <list>
#include <memory>

#include "origins.hpp"

namespace cordon::inspector {

/// One connection of the command's, with all its exchanges and their origins.
class Session {
 public:
  enum class State {
    kWaiting,   ///< `wake` will be called.
    kBusy,      ///< It has more to do, after the others have had their turn.
    kDraining,  ///< It waits for the kernel to send, of which it gets no notice.
    kOver,
  };

  struct Sockets {
    sys::Fd client;
    std::string early;  ///< What the gateway had read from the client.
    std::uint32_t origin_id = 0;
    sys::Fd origin;
  };

  Session(Context& context, policy::Destination destination, const Origins::Calls& calls,
          Sockets sockets);

  State run();
  /// Frees empty buffers, and returns the memory that it still holds.
  std::size_t trim();
  /// Resets both sides, and reports what the client sent and the origin didn't get.
  void cut();

  const policy::Destination& destination() const { return destination_; }
  Origins& origins() { return origins_; }
  /// Whether it has sent all that it will, or that is known of it.
  bool client_has_ended() const { return client_gone_ || client_.pipe.ended(); }
  /// Whether it holds a request, or part of one, that hasn't left this machine.
  bool is_sending() const;

 private:
  bool step();
  /// Tells TLS and each version of HTTP by the client's first bytes.
  bool open();
  bool open_tls();
  void refuse_connection(policy::Reason reason, std::string detail, std::string_view answer);
  bool notice_client_gone();

  Context& context_;
  policy::Destination destination_;
  Link client_;
  bool tls_ = false;
  std::unique_ptr<ClientEnd> end_;
  std::list<std::shared_ptr<Inspection>> inspections_;
  Origins origins_;
  bool client_gone_ = false;  ///< It will make no more requests, and get no more answers.
};

}  // namespace cordon::inspector
