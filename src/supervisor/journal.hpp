#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "cordon/egress/egress.hpp"
#include "cordon/supervisor/report.hpp"
#include "cordon/supervisor/run.hpp"
#include "line_writer.hpp"
#include "refusal_list.hpp"
#include "terminal.hpp"

namespace cordon::supervisor {

/// Everything that a run tells the outside: lines on stderr, events, and the report's destinations.
/// Its memory is bounded, and it never waits for a reader before close().
class Journal {
 public:
  using Destinations = std::map<std::pair<policy::Destination, policy::Reason>, NetworkEntry>;

  /// Those who watch a named sandbox.
  struct Audience {
    std::string name;
    std::function<bool()> is_read;
    std::function<void(std::string_view event)> publish;
  };

  explicit Journal(const RunRequest& request);

  /// A line that -q doesn't silence.
  void warn(const std::string& text);
  void note(const std::string& text);
  /// Warns of a protection that is weaker than was asked for, and keeps that for the report.
  void gap(const std::string& text);
  /// Warns of bytes or files that didn't arrive, and keeps that for the report.
  void lost(const std::string& text);
  /// A line for -v.
  void detail(const std::string& text);
  void timed(std::string_view who, std::string_view step, std::chrono::microseconds time);

  void started(const std::vector<std::string>& command);
  void attempted(const egress::Attempt& attempt);
  void transferred(const egress::Attempt& attempt, std::uint64_t bytes_out, std::uint64_t bytes_in);

  void changed(const RuleChange& change);
  void asked(const Question& question);
  void answered(const Question& question);
  /// A connection has begun to wait for the answer, which may have been asked for before.
  void waits(const Question& question) const;
  /// `command` holds no secret.
  void exec_started(std::uint64_t id, const std::vector<std::string>& command, bool is_file_call);
  void exec_ended(std::uint64_t id, std::string_view outcome, int exit_code);

  /// The line for an attempt that was refused or failed, with its remedy.
  std::string describe(const egress::Attempt& attempt) const;
  /// Since the start.
  std::chrono::milliseconds now() const;
  const Destinations& destinations() const { return network_; }
  /// From now on events go there too, and refusals name `cordon allow`.
  void share(Audience audience) { audience_ = std::move(audience); }
  /// The hosts that the command was allowed to connect to.
  std::set<std::string> hosts_reached() const;

  /// `file` is the sandbox's /run/cordon/blocked.
  void list_refusals_in(sys::Fd file) { refusals_.show_in(std::move(file)); }
  /// While stderr is the command's terminal. Lines wait while a full-screen program has that.
  void share_terminal(const Terminal* terminal);
  /// Repeats the refusals, if the user hasn't seen them or a failure calls for another look.
  void sum_up(bool command_failed);

  /// Writes what a reader wasn't ready for earlier. True if nothing is left.
  bool catch_up();
  /// Adds the destinations, gaps and losses to `report`, and writes the last event.
  void close(Report& report);

  /// Called when something had to be left for catch_up().
  std::function<void()> on_backlog;
  /// Called by waits(), with the line for a person.
  std::function<void(const Question&, const std::string& line)> on_waiting;

 private:
  std::string waiting_line(const Question& question) const;
  /// The `cordon allow` that does what `flag` would have done, or "".
  std::string command_for(std::string flag) const;
  NetworkEntry* entry_for(const egress::Attempt& attempt);
  void announce(const std::string& line, bool is_refusal);
  bool screen_is_taken() const { return terminal_ != nullptr && terminal_->is_full_screen(); }
  bool stderr_was_written();
  void warn_and_keep(const std::string& text, std::vector<std::string>& kept);
  void say(const std::string& text);
  void emit(const std::function<std::string(std::chrono::milliseconds)>& make_event);

  Verbosity verbosity_;
  const policy::HintChecker& ceiling_against_;
  const std::vector<config::Ceiling>& ceilings_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::vector<policy::Rule> quiet_;
  LineWriter stderr_;
  std::optional<LineWriter> events_;
  std::uint64_t events_lost_ = 0;
  Audience audience_;
  std::vector<RuleChange> changes_;
  std::vector<Question> questions_;
  std::uint64_t questions_omitted_ = 0;
  std::size_t questions_said_ = 0;
  Destinations network_;
  std::map<policy::Verdict, std::size_t> entries_by_verdict_;
  std::uint64_t omitted_ = 0;
  std::size_t refusals_said_ = 0;
  RefusalList refusals_;
  bool refusal_withheld_ = false;
  bool refusal_buried_ = false;  ///< Other output has followed one.
  sys::Fd stderr_writes_;        ///< An inotify instance, from the first refusal on.
  const Terminal* terminal_ = nullptr;
  std::vector<std::string> withheld_;
  std::vector<std::string> gaps_;
  std::vector<std::string> lost_;
};

}  // namespace cordon::supervisor
