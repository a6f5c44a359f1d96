#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cordon/control/names.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::supervisor {

/// The latest output that had no client to go to.
class Log {
 public:
  static constexpr std::size_t kKept = std::size_t{1} << 20;

  void add(std::string_view bytes);
  /// Positions count every byte that was ever added.
  std::uint64_t begin() const { return end_ - std::min<std::uint64_t>(end_, kKept); }
  std::uint64_t end() const { return end_; }
  /// `position` is from begin() to end().
  std::string_view from(std::uint64_t position) const;

 private:
  std::string bytes_;
  std::uint64_t end_ = 0;
};

/// What a run with a name has besides. It lasts until the report has been written.
struct Named {
  /// Throws as control::Listener does.
  explicit Named(std::string name, bool is_generated = false)
      : listener(std::move(name), is_generated) {}

  /// For `cordon start`: the command gets no input, and its output goes to the log.
  void detach_streams();
  bool is_detached() const { return static_cast<bool>(log_pipe.write); }
  /// Once such a sandbox is ready: lets go of the caller's descriptors but `kept`. From here on
  /// cordon's own lines go to the log too.
  void release_callers_fds(std::initializer_list<std::optional<int>> kept) const;
  /// Moves what those pipes hold to the log. False if that was nothing.
  bool fill_log();
  /// Once the report is written: sends `await_summary` what cordon has said since the sandbox
  /// ended.
  void send_summary(int exit_code, const std::vector<std::string>& lost);
  /// Keeps the log for `cordon logs`, with a last line of cordon's.
  void leave_log(const std::string& last_line);

  control::Listener listener;
  std::chrono::milliseconds idle_timeout{};  ///< 0: none.
  /// Called once it takes requests.
  std::function<void()> on_ready;
  bool was_stopped = false;        ///< By a request.
  std::vector<int> await_summary;  ///< Clients' connections.
  Log log;
  sys::Pipe log_pipe;
  /// The supervisor reads both, so it must not write to one that the command can fill.
  sys::Pipe own_lines;
  sys::Fd null;
};

/// Calls `body` in a child with a session of its own, and returns once that has called its
/// argument, or has ended. Then the result is the child's exit status, and otherwise 0. Until that
/// call, the child ends with this process.
int run_detached(const std::function<int(const std::function<void()>& let_go)>& body);

}  // namespace cordon::supervisor
