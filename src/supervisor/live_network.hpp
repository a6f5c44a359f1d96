#pragma once

#include "cordon/control/server.hpp"
#include "cordon/limits/reading.hpp"
#include "event_feed.hpp"
#include "live_rules.hpp"

namespace cordon::supervisor {

/// The requests of docs/control.md that change a named sandbox's network, or watch it.
class LiveNetwork {
 public:
  /// Once `box.egress` has started, and before the loop runs.
  LiveNetwork(asio::io_context& io, const std::string& name, const RunRequest& request,
              Sandbox& box, Journal& journal);
  LiveNetwork(const LiveNetwork&) = delete;
  LiveNetwork& operator=(const LiveNetwork&) = delete;
  ~LiveNetwork();

  io::Task<> allow(control::Connection& client, const control::Json& request);
  io::Task<> deny(control::Connection& client, const control::Json& request);
  io::Task<> answer(control::Connection& client, const control::Json& request);
  io::Task<> events(control::Connection& client, const control::Json& request);
  /// `proc` is the sandbox's.
  control::Json activity(int proc);
  control::Json rules() const;

  /// Lets each `events` request end, once it has sent what is waiting.
  void end_events() { feed_.end(); }

 private:
  io::Task<> add(control::Connection& client, std::vector<policy::Rule> rules);
  void repeat_questions(EventFeed::Reader& reader) const;

  Sandbox& box_;
  Journal& journal_;
  EventFeed feed_;
  Questions questions_;
  LiveRules rules_;
  limits::Reading reading_;
  io::Deadline reading_is_stale_;
};

}  // namespace cordon::supervisor
