#pragma once

#include "cordon/supervisor/run.hpp"

namespace cordon::supervisor {

struct StoppableRun {
  Report report;
  /// The command ended before a signal that asks for that had reached it. Whoever sent one can't
  /// tell, since the supervisor outlasts its command.
  bool ended_by_itself = false;
};

/// As run().
StoppableRun run_stoppable(const RunRequest& request);

}  // namespace cordon::supervisor
