#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cancellation.hpp"
#include "command_escaper.hpp"
#include "masker.hpp"
#include "workflow_command.hpp"

namespace cordon::job {

enum class CiSystem { kNone, kGitHub, kGitLab };

/// The system that this process runs under, by the variables that each one sets.
CiSystem detect_ci_system();

/// The job's stdout and stderr. Nothing that passes can command the CI runner.
class Log {
 public:
  enum Stream { kOut, kErr };

  Log(CiSystem system, Cancellation& cancellation);

  void mask_with(const Masker& masker) { masker_ = masker; }
  const Masker& masker() const { return masker_; }
  /// Masks a value from now on, and has GitHub's runner do the same. False past the job's limit.
  bool add_mask(const std::string& secret);
  /// After a value that couldn't be masked, nothing that a sandbox prints may be shown.
  void withhold_output() { withholds_output_ = true; }
  bool withholds_output() const { return withholds_output_; }

  void allow_annotations() { annotates_ = true; }
  /// The commands that the running step may issue. They only show text.
  std::vector<std::string_view> annotations() const;
  /// Issues one of those, which is masked already.
  void annotate(WorkflowCommand command);

  /// Whether a step's two streams must be one, to keep their order.
  bool merged() const { return merged_; }

  /// From `time` on, a reader that has stalled is no longer waited for.
  void wait_only_until(std::optional<std::chrono::steady_clock::time_point> time) {
    deadline_ = time;
  }

  /// Starts a step's output with its name, as a fold where the system has them.
  void open_section(std::string_view title);
  void close_section();
  /// The running step's output.
  void write(Stream stream, std::string_view masked);
  /// Whole lines of a service, for stderr. They wait until the running step has ended its line.
  void write_between_lines(std::string_view masked);
  /// One line of cordon's own.
  void say(std::string_view text);
  /// The same, where what came from the job is masked already. Masking cordon's own words too would
  /// garble them, and so give a short secret away.
  void say_masked(std::string_view text);

  /// Whether a write to that stream has failed. Nothing more is written there.
  bool broken(Stream stream) const { return !outputs_.at(merged_ ? kOut : stream).failure.empty(); }
  /// One sentence for each stream that has failed.
  std::vector<std::string> losses() const;
  /// Says them on stderr, which may still work.
  void say_losses();

 private:
  struct Output {
    int fd;
    CommandEscaper escaper;
    bool mid_line = false;
    std::string waiting;
    std::string failure;
    std::uint64_t bytes_lost = 0;
  };

  void emit(Output& output, std::string_view masked);
  /// Writes what is waiting, and then `lines` as they are, from the start of a line.
  void interrupt(Output& output, std::string_view lines);
  void deliver(Output& output, std::string_view bytes);
  std::string gitlab_marker(std::string_view kind, std::string_view options) const;

  CiSystem system_;
  Cancellation& cancellation_;
  bool merged_;
  std::array<Output, 2> outputs_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  int sections_ = 0;
  bool annotates_ = false;
  bool withholds_output_ = false;
  Masker masker_;
  std::set<std::string> added_masks_;
  std::size_t mask_bytes_ = 0;
  std::size_t mask_lines_ = 0;
};

}  // namespace cordon::job
