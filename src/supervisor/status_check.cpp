#include "status_check.hpp"

#include <sys/wait.h>

namespace cordon::supervisor {

bool StatusCheck::accepts(const confine::Status& status, std::size_t fd_count) {
  using Kind = confine::Status::Kind;
  constexpr int kMaxSetupRecords = 64;
  const bool started = seen_.contains(Kind::kStarted);
  if (seen_.contains(Kind::kEnded)) return false;
  const bool first = seen_.insert(status.kind).second;
  switch (status.kind) {
    case Kind::kTimed:
      return ++setup_records_ <= kMaxSetupRecords;
    case Kind::kProtection:
      return !sender_.is_init && ++setup_records_ <= kMaxSetupRecords;
    case Kind::kNote:
      return !started && ++setup_records_ <= kMaxSetupRecords;
    case Kind::kFailed:
      return first;
    case Kind::kTerminal:
      return sender_.has_terminal && !started && first && fd_count == 1;
    case Kind::kRefusalsFile:
      return sender_.is_init && !started && first && fd_count == 1;
    case Kind::kStarted:
      return sender_.is_init && first && fd_count == 2;
    case Kind::kNotExecuted:
    case Kind::kLeftovers:
      return started && first && status.value > 0;
    case Kind::kStopped:
    case Kind::kSignalled:
      return started;
    case Kind::kReady:
    case Kind::kNestedSandbox:
      return started && first;
    case Kind::kTimedOut:
      return sender_.has_timeout && started && first;
    case Kind::kEnded:
      return started && (WIFEXITED(status.value) || WIFSIGNALED(status.value));
    default:
      return false;
  }
}

}  // namespace cordon::supervisor
