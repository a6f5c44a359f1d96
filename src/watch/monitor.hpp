#pragma once

#include <poll.h>

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "cordon/control/client.hpp"
#include "model.hpp"

namespace cordon::watch {

/// Keeps up with the sandboxes, and carries requests to them. It waits for none, so one that is
/// suspended holds up neither the others nor the keys.
class Monitor {
 public:
  /// Takes the answer, or null and why there is none.
  using Reply = std::function<void(const control::Json* answer, const std::string& error)>;

  explicit Monitor(std::optional<std::string> only) : only_(std::move(only)) {}

  const Sandboxes& sandboxes() const { return sandboxes_; }
  /// Asks those that are due, and takes the answers that have come.
  void update();
  /// To the sandbox `name`, unless another process than `pid` has that name by now.
  void send(const std::string& name, pid_t pid, const control::Json& request, Reply reply);
  /// Where answers will come.
  std::vector<pollfd> descriptors() const;

 private:
  struct Call {
    control::Client client;
    Reply reply;
  };

  void ask_all();
  void ask(const std::string& name);

  std::optional<std::string> only_;
  Sandboxes sandboxes_;
  std::map<std::string, Clock::time_point> asked_at_;  ///< Those that have yet to answer.
  std::list<Call> calls_;
  Clock::time_point next_round_;
};

/// Nothing if the sandbox has gone, or if what listens there isn't one that this process may use.
std::optional<control::Link> try_to_connect(const std::string& name);

}  // namespace cordon::watch
