#pragma once

#include <vector>

#include "context.hpp"
#include "cordon/io/keep_alive.hpp"

namespace cordon::gateway {

/// A connection that the supervisor made, and the task that brings its bytes to the client. That
/// task follows HTTP responses, since only a real 101 may end the filtering of requests.
class Origin {
 public:
  Origin(Context& context, std::shared_ptr<io::Stream> client, Control::Answer answer);
  Origin(const Origin&) = delete;
  Origin& operator=(const Origin&) = delete;
  ~Origin();

  static io::Task<> answer_client(std::shared_ptr<Origin> self);

  io::Stream& stream() { return stream_; }
  /// Whether the inspector stands in for the origin.
  bool is_inspector() const { return is_inspector_; }
  /// Gives the inspector the client's socket, which saves relaying each byte to it.
  io::Task<> hand_over_client();
  /// A request is about to be sent. Returns whether its answer may change the protocol.
  bool expect_response(const wire::http::Request& request);
  /// Waits until at most `count` responses are due. False if responses can no longer be told apart.
  io::Task<bool> await_responses(std::size_t count = 0);
  /// Whether the origin has agreed to an upgrade or a tunnel.
  bool switched() const { return switched_; }

  /// The client's direction has stopped for that reason: passes on its end or its reset.
  io::Task<> conclude(io::Flow flow);
  /// Passes on a reset that follows the client's half-close.
  static io::Task<> watch_client(std::shared_ptr<Origin> self);
  /// What the client has sent and the origin hasn't got is refused, so it isn't lost.
  void waive_rest() { delivery_.waive(); }
  /// Closes the origin's side alone.
  void dismiss();
  /// The name that the client asks for, which a later deny may cover. The supervisor doesn't know
  /// it if an address was dialled, and can't reset a client whose request went to the forwarder.
  void note_claim(std::string_view authority, const policy::Destination& dialled);
  void end_if_claim_is_denied();
  /// Tells the supervisor that the connection has ended, unless it knows.
  void report_closed();

 private:
  struct Expected {
    std::string_view method;  ///< Only those that change a response's framing.
    bool may_switch;
  };

  /// Runs while there is any Origin. A client's keep-alive probes end at the gateway, which
  /// therefore probes the origin of each client that sends them.
  static io::Task<> watch_for_probes(Context& context);

  io::Task<io::Flow> forward_responses();
  /// Ends the direction that leads to `to`.
  io::Task<> pass_on(io::Flow flow, io::Stream& to, const bool& other_runs,
                     io::Event& other_changed);

  Context& context_;
  std::shared_ptr<io::Stream> client_;
  std::uint32_t id_;
  bool is_inspector_;
  io::Stream stream_;
  std::optional<io::Tally> tally_;
  io::Delivery delivery_;
  std::optional<io::ProbeDetector> probes_{std::in_place};  ///< Until one has come.
  io::Event answered_;
  io::Event sent_;
  std::vector<Expected> expected_;
  std::optional<policy::Destination> claim_;
  bool following_ = true;  ///< Each byte so far belonged to a well-framed response.
  bool switched_ = false;
  bool answering_ = true;
  bool sending_ = true;
  bool dismissed_ = false;
  bool reported_ = false;
};

}  // namespace cordon::gateway
