#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::lab {

using namespace std::chrono_literals;
using Args = std::vector<std::string>;
using Duration = std::chrono::milliseconds;

/// How long anything may take before a test gives up on it. Generous: only a failure waits it out.
inline constexpr Duration kPatience = 60s;

/// Who starts a command. In a suite started by an ordinary user, kRoot is that user with every
/// capability over the lab: enough for `ip` and `mount`, but no stand-in for root as cordon's
/// caller.
enum class Caller { kUser, kRoot };

/// The two network namespaces. They share one file system.
enum class Side { kHost, kFar };

/// How to start a command. Name the fields in this order: `{.input = "x", .cwd = home()}`.
struct Options {
  /// Its standard input, followed by end of file unless `keep_stdin` is set.
  std::string input;
  /// Added to the lab's clean environment; nullopt removes a variable.
  std::map<std::string, std::optional<std::string>> env;
  /// By default the workspace.
  std::string cwd;
  /// {number in the child, descriptor of yours}. 0 to 2 replace the pipes.
  std::map<int, int> fds;
  /// The command is killed if wait() lasts longer.
  Duration limit = kPatience;
  /// By default the test's caller.
  std::optional<Caller> as;
  Side side = Side::kHost;
  bool keep_stdin = false;
  /// Runs in the child, in its new session and before it gives up privilege. System calls only.
  std::function<void()> before_exec;
  /// False leaves it on the caller's terminal.
  bool new_session = true;
};

struct Result {
  /// As a shell reports it: the exit code, or 128 plus the signal.
  int status = -1;
  /// The signal that ended it, or 0.
  int signal = 0;
  /// The lab killed it at Options::limit.
  bool timed_out = false;
  std::string out;
  std::string err;
  std::chrono::microseconds elapsed{};
};

/// For `EXPECT_EQ(result.status, 0) << result`.
std::ostream& operator<<(std::ostream& stream, const Result& result);

/// A running command, leader of its own session. Output is collected in the background. It is
/// killed on destruction.
class Process {
 public:
  struct State;
  explicit Process(std::unique_ptr<State> state);
  Process(Process&&) noexcept;
  Process& operator=(Process&&) noexcept;
  ~Process();

  pid_t pid() const;
  bool running() const;
  void signal(int number) const;
  /// These two need Options::keep_stdin.
  void write(std::string_view bytes);
  void close_stdin();
  /// The output so far.
  std::string out() const;
  std::string err() const;
  /// False if the stream ends, or time runs out, without `text`.
  bool wait_for_out(std::string_view text, Duration limit = kPatience) const;
  bool wait_for_err(std::string_view text, Duration limit = kPatience) const;
  /// Waits for the process itself, and not for descendants that still hold its output.
  Result wait();

 private:
  std::unique_ptr<State> state_;
};

struct ProcessInfo {
  pid_t pid = 0;
  pid_t parent = 0;
  /// /proc/PID/comm.
  std::string name;
  /// The arguments, joined by spaces.
  std::string command;
};

std::ostream& operator<<(std::ostream& stream, const ProcessInfo& process);

/// Every live process that this test has started, directly or not. The lab has a PID namespace of
/// its own, so nothing escapes this list and nothing foreign is on it.
std::vector<ProcessInfo> processes();
std::vector<ProcessInfo> descendants_of(pid_t ancestor);
/// Waits for processes() to become empty, and returns what is left.
std::vector<ProcessInfo> survivors(Duration limit = 10s);

/// A number from /proc/PID/FILE, such as "Pss:" of "smaps_rollup" (in KiB). 0 if it has ended.
long proc_figure(pid_t pid, const std::string& file, const std::string& label);

/// Polls until `condition` holds; false if time runs out.
bool wait_until(const std::function<bool()>& condition, Duration limit = kPatience);

bool contains(std::string_view text, std::string_view part);
int count_of(std::string_view text, std::string_view part);
std::vector<std::string> lines_of(std::string_view text);
/// Joins argument lists: `Args{"run"} + flags + Args{"--", "true"}`.
Args operator+(Args first, const Args& second);

}  // namespace cordon::lab
