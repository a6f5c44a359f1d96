#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string_view>

#include "cordon/control/server.hpp"
#include "cordon/io/socket.hpp"
#include "cordon/supervisor/named.hpp"
#include "launch.hpp"
#include "live_network.hpp"

namespace cordon::supervisor {

class Command;

/// A named sandbox that takes requests, with all that their handlers may use. requests.cpp has the
/// table of those.
class Service {
 public:
  /// `stop_sandbox` ends every process, gently at first.
  Service(asio::io_context& loop, const RunRequest& run, Sandbox& sandbox, Journal& runs_journal,
          LiveNetwork& live_network, int sandboxes_proc, std::function<void()> stop_sandbox);

  /// Tells the clients of running commands of a refusal.
  void attempted(const egress::Attempt& attempt);
  /// The same for a connection that waits for an answer.
  void waits(const Question& question, const std::string& line);
  /// The same for a line about the sandbox.
  void note(const std::string& line);
  /// The sandbox has ended. Calls `done` once the clients have had their last answers, or a moment
  /// to take them.
  void finish(std::function<void()> done);

  /// Whether init has begun to end the sandbox, or has died.
  bool is_ending() const;
  /// Those of `commands` whose end hasn't been reported yet.
  std::size_t running_commands() const;
  /// Starts the idle time-out anew.
  void keep_awake() { idle_since_ = io::Clock::now(); }
  void add_to_log(std::string_view bytes);

  /// Between two reads into the log, which bounds what a flood costs the supervisor.
  static constexpr std::chrono::milliseconds kLogPause{1};

  asio::io_context& io;
  const RunRequest& request;
  Named& named;
  Sandbox& box;
  Journal& journal;
  LiveNetwork& network;
  const int proc;  ///< The sandbox's procfs.
  const std::function<void()> stop;
  const std::chrono::system_clock::time_point started_at = std::chrono::system_clock::now();
  bool has_ended = false;
  io::Event changed;  ///< The log has grown, or `has_ended` has been set.
  io::Socket exec_requests;
  /// Each for as long as a process that it started is left, by id.
  std::map<std::uint64_t, std::shared_ptr<Command>> commands;
  std::uint64_t last_command_id = 0;
  io::Tasks tasks;

 private:
  io::Task<> fill_log(sys::Fd pipe);
  io::Task<> stop_when_idle();
  io::Task<> see_clients_out(std::function<void()> done);

  io::Clock::time_point idle_since_ = io::Clock::now();
  control::Server server_;
};

/// Calls the handler that `request` names.
io::Task<> handle_request(Service& service, control::Connection& client,
                          const control::Json& request);

}  // namespace cordon::supervisor
