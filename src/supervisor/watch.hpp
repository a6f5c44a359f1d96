#pragma once

#include <optional>
#include <string>

#include "launch.hpp"

namespace cordon::supervisor {

/// What was seen of a sandbox between its launch and its end.
struct Ending {
  bool started = false;
  bool timed_out = false;
  bool output_lost = false;
  bool tried_ssh = false;
  bool by_itself = false;  ///< The command ended before any signal that asks for that reached it.
  int leftovers = 0;       ///< Processes that outlived the command.
  std::optional<int> wait_status;      ///< The command's, or the signal for which init was killed.
  std::optional<int> exec_error;       ///< Why the command couldn't be executed.
  std::optional<std::string> failure;  ///< cordon's own.
};

/// The supervisor's event loop: serves the gateway and passes signals on until the sandbox is empty
/// and the command's output has been delivered. Adds the protections that the children announce to
/// `report`.
Ending watch(const RunRequest& request, Sandbox& sandbox, Journal& journal, Report& report);

}  // namespace cordon::supervisor
