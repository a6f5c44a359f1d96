#pragma once

#include <array>
#include <string>
#include <string_view>

#include "log.hpp"
#include "workflow_command.hpp"

namespace cordon::job {

/// What one sandbox prints, on its way to the log: commands are taken out, and secrets masked.
class StepOutput {
 public:
  enum class Shown {
    kAsItComes,
    kByLine,    ///< Between the running step's lines, each after the label.
    kNotAtAll,  ///< Only the tail is kept.
  };

  explicit StepOutput(Log& log, Shown shown = Shown::kAsItComes, std::string_view label = {});

  /// `bytes` are all that the stream had just now, if any. A mask in them may be meant for what the
  /// other stream gave before, so that is shown only by this call.
  void write(Log::Stream stream, std::string_view bytes);
  /// Lets out what was held back, and ends an unfinished line.
  void flush();

  /// Whether this stream is shown as it comes, and can't be written any more.
  bool broken(Log::Stream stream) const {
    return shown_ == Shown::kAsItComes && log_.broken(stream);
  }
  /// Whether the rest was withheld, because a step asked to mask more than can be.
  bool withheld() const { return log_.withholds_output(); }
  /// The end of what was written, masked and without colours.
  std::string tail() const;

 private:
  struct Filter {
    CommandReader commands;
    Masker masker;
    std::vector<CommandReader::Piece> held;  ///< Until the other stream has been read again.
    std::string line;                        ///< What is not yet shown under Shown::kByLine.
    bool mid_line = false;
  };

  void take(Log::Stream stream, std::vector<CommandReader::Piece> pieces);
  void obey(WorkflowCommand command);
  void add_to_tail(std::string_view masked);
  void show(Log::Stream stream, std::string_view masked);
  void show_lines(std::string& pending);

  Log& log_;
  Shown shown_;
  std::string label_;
  std::array<Filter, 2> filters_;
  std::string tail_;
};

}  // namespace cordon::job
