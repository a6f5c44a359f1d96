#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace cordon::job {

/// A line such as "::error file=a.c,line=3::text", as GitHub's runner reads it.
struct WorkflowCommand {
  static constexpr std::string_view kAddMask = "add-mask";

  /// The line that the runner reads as exactly this command, whatever the values hold.
  std::string line() const;
  bool operator==(const WorkflowCommand&) const = default;

  std::string name;  ///< In lower case.
  /// Only those that place an annotation.
  std::vector<std::pair<std::string, std::string>> properties;
  std::string data;
  bool too_long = false;  ///< Of add-mask only. The line was dropped, and `data` is empty.
};

/// Takes the lines that hold certain commands out of a stream, wherever its pieces are cut. It
/// holds back only the start of a line that may yet become one.
class CommandReader {
 public:
  static constexpr std::size_t kMaxLineBytes = 16 << 10;

  using Piece = std::variant<std::string, WorkflowCommand>;

  /// Reads add-mask and `others`. The rest stays text.
  explicit CommandReader(const std::vector<std::string_view>& others = {});

  std::vector<Piece> feed(std::string_view bytes);
  /// What was held back.
  std::vector<Piece> finish();

 private:
  enum class State { kLineStart, kText, kCommand, kDropping };

  void start_line(char next);
  void continue_line(std::string_view part, std::string_view line_end);
  void end_command(std::string_view line_end);
  void add_text(std::string_view text);

  std::vector<std::string> openings_;  ///< "::error::", "::error ".
  State state_ = State::kLineStart;
  std::string held_;
  bool skips_line_feed_ = false;  ///< A command has just ended with a carriage return.
  std::vector<Piece> pieces_;
};

}  // namespace cordon::job
