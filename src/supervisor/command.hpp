#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "command_streams.hpp"
#include "cordon/confine/status.hpp"

namespace cordon::supervisor {

/// A further command of a named sandbox, from its request until all that it started has ended.
/// cordon/init/exec.hpp describes its monitor, which runs beside the command and so isn't trusted:
/// the time-out and the killing are done from here.
class Command {
 public:
  /// Adds one to `service.commands`. Throws SetupError or control::Refusal.
  static std::shared_ptr<Command> start(Service& service, const control::ExecRequest& request,
                                        sys::Fd input);
  Command(Service& service, const control::ExecRequest& request, sys::Fd input);

  CommandStreams& streams() { return streams_; }
  bool is_running() const { return !reported_; }
  /// Until its monitor has reported, or has gone.
  io::Task<> await_started();
  /// Until its last message waits for the client, behind all of its output.
  io::Task<> await_reported();
  void obey(const control::Order& order);
  enum Topic { kRefusals, kQuestions };
  /// Sends the client a message, unless it has had that one or very many on that topic.
  void tell_once(Topic topic, const std::string& message);
  /// The client has gone, or has been answered. Doesn't use the Service, which may have gone too.
  void release();

 private:
  static io::Task<> keeping(std::shared_ptr<Command> command, io::Task<> task);
  void spawn(io::Task<> task);
  void prepare_monitor(const control::ExecRequest& request);
  io::Task<> supervise();
  io::Task<> hand_to_init();
  io::Task<> follow_monitor();
  bool read_status();
  bool started(confine::ReceivedStatus& received);
  io::Task<> enforce();
  io::Task<> await_time_out();
  void kill();
  void report();
  control::Json exit_message() const;
  std::string why_sandbox_ended() const;
  std::string why_not_started() const;
  std::string for_the_start(const std::string& line) const;
  std::string failure_text(const confine::Status& status) const;

  Service& service_;
  const std::uint64_t id_;
  const std::string program_;
  const std::string directory_;
  const std::chrono::milliseconds timeout_;
  const bool has_terminal_;
  const bool sends_master_;
  const std::uint64_t start_ticks_;
  const limits::HitCounts hits_before_;
  CommandStreams streams_;
  std::optional<io::Socket> monitor_;
  sys::Fd monitors_end_;
  pid_t monitor_pid_ = 0;
  std::array<std::set<std::string>, 2> told_;  ///< By topic.

  io::Event changed_;
  std::optional<int> wait_status_;
  std::optional<int> exec_error_;
  std::optional<std::string> failure_;
  bool has_processes_ = true;
  bool left_running_ = false;
  bool monitor_gone_ = false;
  bool timed_out_ = false;
  bool doomed_ = false;  ///< All of its processes are to be killed.
  bool reported_ = false;
  bool released_ = false;
};

}  // namespace cordon::supervisor
