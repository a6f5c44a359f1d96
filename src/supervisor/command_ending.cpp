// What a further command's client is told of its end.

#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "command.hpp"
#include "command_messages.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/process.hpp"

namespace cordon::supervisor {

using control::Json;

std::string Command::why_sandbox_ended() const {
  if (service_.named.was_stopped) return ", by `cordon stop`";
  const auto limit = service_.request.policy.limits.timeout.value_or(std::chrono::milliseconds{});
  if (limit.count() == 0 || service_.journal.now() < limit) return "";
  return ", which " +
         timed_out_after(limit, service_.request.policy.limits.timeout_cap, " when you start it");
}

/// `cordon exec` takes none of the flags that a line about the sandbox offers.
std::string Command::for_the_start(const std::string& line) const {
  return with_proviso(offers(line, "--") ? line + " when you start the sandbox" : line,
                      *service_.request.ceilings);
}

std::string Command::why_not_started() const {
  if (service_.is_ending()) return "the sandbox is ending";
  // A limit may have killed the monitor before it could speak.
  const std::optional<std::string> limit = service_.box.limiter->hit_since(hits_before_);
  return limit ? for_the_start(*limit) : "the sandbox's init doesn't answer";
}

Json Command::exit_message() const {
  const int status =
      exec_error_ ? status_of_unexecuted(*exec_error_) : wait_status_.value_or(SIGKILL);
  const bool by_signal = WIFSIGNALED(status);
  const int code = timed_out_ ? kExitTimeout : sys::exit_code_of(status);
  const bool left = left_running_ && !doomed_ && !monitor_gone_;
  Json message = {{"type", "exit"},
                  {"exitCode", code},
                  {"outcome", timed_out_  ? "timeout"
                              : by_signal ? "signaled"
                                          : "exited"},
                  {"leftRunning", left}};
  if (by_signal) message["signal"] = WTERMSIG(status);
  const policy::Policy& policy = service_.request.policy;
  const std::optional<std::string> limit =
      code == 0 || timed_out_ ? std::nullopt : service_.box.limiter->hit_since(hits_before_);
  if (exec_error_) {
    message["error"] = for_the_start(why_not_executed(policy, program_, *exec_error_));
  } else if (by_signal && service_.is_ending()) {
    message["error"] = "the command was ended with its sandbox" + why_sandbox_ended();
    message["sandboxEnded"] = true;
  } else if (limit) {
    message["error"] = for_the_start(*limit);
  } else if (!wait_status_ && !doomed_) {
    message["error"] = "the command was killed, since its parent process, cordon-exec, was";
  } else if (const auto line = refusal_behind(policy, code, by_signal)) {
    message["error"] = for_the_start(*line);
  }
  if (timed_out_ && !message.contains("sandboxEnded"))
    message["notes"].push_back(timed_out_after(timeout_));
  if (left && streams_.has_open_output()) {
    message["notes"].push_back("what the command left running goes on; `cordon logs " +
                               service_.named.listener.name() + "` shows its further output");
  }
  return message;
}

std::string Command::failure_text(const confine::Status& status) const {
  if (status.value == EAGAIN) {
    return sys::SetupError(status.step, "the sandbox's limit on processes is reached",
                           "wait for some to end, or start it with a higher --pids")
        .what();
  }
  const bool enters = std::string_view(status.step) == init::kEnterDirectory;
  return sys::SetupError(enters ? "enter " + directory_ + " in the sandbox" : status.step,
                         sys::error_text(status.value))
      .what();
}

}  // namespace cordon::supervisor
