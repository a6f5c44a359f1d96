#pragma once

#include <termios.h>

#include <memory>
#include <optional>
#include <span>

#include "cordon/init/init.hpp"
#include "cordon/sys/fd.hpp"
#include "pump.hpp"

namespace cordon::supervisor {

/// Joins the caller's terminal to the command's private one.
///
/// With stdin and stdout both on the terminal, the caller's goes raw and the private one does all
/// the work. In a pipeline, a pager or another cordon may be using the caller's too. There the
/// private one is in EXTPROC mode, as for telnet's line mode: the caller's keeps editing and
/// echoing, takes on other modes only when the command sets them, and input is taken only if nobody
/// else reads it.
class Terminal {
 public:
  /// Nothing if none of `passed` is a terminal.
  static std::optional<Terminal> among(std::span<const init::PassedFd> passed);

  Terminal(Terminal&&) noexcept = default;
  ~Terminal();

  /// For the private terminal.
  init::TerminalSettings settings() const;
  /// Starts relaying. The relay of output holds a copy of `done` while it runs.
  OutputPump attach(sys::Fd master, int done);
  /// The same where the output comes another way.
  void attach_input(sys::Fd master);

  /// Whether the caller's terminal is in a mode that cordon has set.
  bool is_held() const;
  /// Whether the command reads keys one by one, as an editor or a full-screen program does.
  bool is_full_screen() const;
  bool needs_carriage_return() const;
  /// Gives the caller's terminal back as it was, and stops reading it.
  void release();
  void resume();

 private:
  class State;
  explicit Terminal(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;  ///< Shared with the thread that reads input.
};

}  // namespace cordon::supervisor
