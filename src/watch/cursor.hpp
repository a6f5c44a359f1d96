#pragma once

#include <optional>
#include <vector>

#include "model.hpp"

namespace cordon::watch {

/// Which line the keys act on, and whether they may yet. The sandbox decides when questions come
/// and go, so it could put one under a finger that is on its way down. Hence a key counts only
/// once its target has stood still on the screen, with no key pressed, for a moment.
class Cursor {
 public:
  static constexpr std::chrono::milliseconds kSettlingTime{700};

  /// Stays on its target while that exists. Otherwise it takes the first question, if there is one.
  void follow(const std::vector<Target>& targets);
  void move(const std::vector<Target>& targets, int lines);
  /// Lets go, so that follow() takes the first question.
  void release() { target_.reset(); }

  /// The screen has been drawn, with the target in `row`; nothing if it isn't in view.
  void shown(std::optional<int> row, Clock::time_point now);
  /// No key is waiting to be read. Only this arms it, so a key that was pressed too early stays
  /// so, however late it is read.
  void keyboard_is_idle(Clock::time_point now);
  /// A key that isn't for moving has come. Returns what it may act on. A key that is held down, or
  /// pasted text, so acts at most once.
  std::optional<Target> press(Clock::time_point now);

  const std::optional<Target>& target() const { return target_; }
  bool is_armed() const { return armed_ && target_ == shown_; }

 private:
  std::optional<Target> target_;
  std::optional<Target> shown_;
  std::optional<int> row_;
  Clock::time_point since_;
  bool armed_ = false;
};

}  // namespace cordon::watch
