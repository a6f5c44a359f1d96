#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <optional>
#include <vector>

#include "cancellation.hpp"
#include "cordon/supervisor/run.hpp"
#include "cordon/sys/process.hpp"
#include "result.hpp"
#include "step_output.hpp"
#include "step_report.hpp"

namespace cordon::job {

using Clock = std::chrono::steady_clock;

inline std::chrono::milliseconds since(Clock::time_point start) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start);
}

class StepProcess;

/// The job's running sandboxes: the services, and at most one other. While the job waits for one,
/// it relays the output of all.
class StepProcesses {
 public:
  StepProcesses(Log& log, Cancellation& cancellation) : log_(log), cancellation_(cancellation) {}

  /// Waits for one thing to happen: output, an end, a signal, input on `fd`, or the time `until`.
  /// Throws SetupError.
  void await_event(Clock::time_point until = Clock::time_point::max(), int fd = -1);

  /// Keeps the steps' end of a service's channel, and returns its number. A new process inherits it
  /// only if its policy names it.
  int hold_channel(sys::Fd channel) { return channels_.emplace_back(std::move(channel)).get(); }

 private:
  friend class StepProcess;

  Log& log_;
  Cancellation& cancellation_;
  std::vector<StepProcess*> running_;
  std::vector<sys::Fd> channels_;
};

/// One sandbox in a process of its own, with no input. It is killed on destruction.
class StepProcess {
 public:
  /// GitHub kills a cancelled step after ten seconds, and the reports must be written by then.
  static constexpr std::chrono::seconds kGrace{5};

  /// Throws SetupError.
  StepProcess(StepProcesses& all, supervisor::RunRequest request, const Packing& packing,
              StepOutput& output);
  StepProcess(const StepProcess&) = delete;
  StepProcess& operator=(const StepProcess&) = delete;
  ~StepProcess();

  bool ended() const { return ended_; }
  /// Asks the command to end, and kills it after the grace or at a second request to cancel.
  void stop();
  void kill() { lifeline_.write.reset(); }
  /// Once it has ended: passed or failed, with the end of its output, and no name yet.
  StepResult result();
  /// Once it has ended: whether its command had done so before stop() could reach it.
  bool ended_by_itself() const;

 private:
  friend class StepProcesses;

  int supervise(supervisor::RunRequest& request, const Packing& packing);
  void close_what_is_not_ours(const policy::NetworkPolicy& network);
  bool relay(Log::Stream stream);
  void relay_both();
  void drain();

  StepProcesses& all_;
  StepOutput& output_;
  ssize_t may_discard_;
  bool ended_ = false;
  bool has_printed_ = false;  ///< In the last turn, so the output may hold something back.
  std::optional<Clock::time_point> kill_at_;
  std::array<sys::Pipe, 2> pipes_;
  sys::Pipe lifeline_ = sys::make_pipe();
  sys::Fd report_;  ///< One byte for ended_by_itself(), then the packed report.
  sys::Child child_;
};

}  // namespace cordon::job
