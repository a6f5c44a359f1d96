#pragma once

#include <sys/stat.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/control/exec_request.hpp"
#include "terminal.hpp"

namespace cordon::supervisor {

/// The side of `cordon exec` that has the caller's streams. A pipe on stdin goes to the command as
/// it is, so what that doesn't read stays there. Everything else is relayed.
class ExecStreams {
 public:
  /// Describes the streams in `request`. Throws SetupError.
  explicit ExecStreams(control::ExecRequest& request);

  /// What goes with the request, or -1.
  int input() const { return input_.read.get(); }
  /// The command runs. `master` is its pty's, if it has one.
  void start(sys::Fd master);
  Terminal* terminal() { return terminal_ ? &*terminal_ : nullptr; }

  /// False the first time that the channel's reader takes no more.
  bool write(control::Channel channel, std::string_view bytes);
  /// A line of cordon's. It waits for finish() while a full-screen program has the terminal.
  void say(const std::string& text);
  /// Gives the terminal back, and says what has waited. False if output was lost.
  bool finish();

 private:
  struct Output {
    int fd = -1;
    int error = 0;
  };

  control::Stream choose_input(const struct stat& file);

  std::optional<Terminal> terminal_;
  sys::Pipe input_;
  bool input_is_file_ = false;
  std::optional<FileInputPump> file_input_;
  std::array<Output, 5> outputs_;  ///< By channel.
  std::vector<std::string> withheld_;
};

}  // namespace cordon::supervisor
