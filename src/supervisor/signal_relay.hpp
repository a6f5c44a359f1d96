#pragma once

#include <csignal>
#include <optional>

#include "cordon/sys/fd.hpp"
#include "terminal.hpp"

namespace cordon::supervisor {

/// Takes the signals that are meant for a command, in `cordon run` and `cordon exec` alike, and
/// keeps its terminal in step. `terminal` may be null.
class SignalRelay {
 public:
  struct Signal {
    int number;
    bool to_group;
    bool asks_for_end;
  };

  /// The signals must be blocked. Throws SetupError.
  SignalRelay();

  int fd() const { return signals_.get(); }
  /// The next to pass on, if one is pending.
  std::optional<Signal> next(Terminal* terminal);

  /// The command has stopped, and the caller's shell must see its job stop too. cordon follows only
  /// after a SIGTSTP or while Ctrl-Z can be typed, so the command can't stop it at will.
  void follow_stop(Terminal* terminal);

 private:
  sys::Fd signals_;
  sigset_t ending_;
  bool asked_to_stop_ = false;
};

}  // namespace cordon::supervisor
