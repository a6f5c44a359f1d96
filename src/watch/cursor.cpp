#include "cursor.hpp"

#include <algorithm>

namespace cordon::watch {

void Cursor::follow(const std::vector<Target>& targets) {
  if (target_ && std::ranges::count(targets, *target_) == 0) target_.reset();
  if (!target_ && !targets.empty() && targets.front().question != 0) target_ = targets.front();
}

void Cursor::move(const std::vector<Target>& targets, int lines) {
  if (targets.empty()) return;
  const auto at = std::ranges::find(targets, target_.value_or(Target{}));
  const long from = at == targets.end() ? -1 : at - targets.begin();
  target_ = targets[std::clamp<long>(from + lines, 0, std::ssize(targets) - 1)];
}

void Cursor::shown(std::optional<int> row, Clock::time_point now) {
  if (row == row_ && target_ == shown_) return;
  row_ = row;
  shown_ = target_;
  since_ = now;
  armed_ = false;
}

void Cursor::keyboard_is_idle(Clock::time_point now) {
  armed_ = shown_ && row_ && now - since_ >= kSettlingTime;
}

std::optional<Target> Cursor::press(Clock::time_point now) {
  const bool counts = is_armed();
  armed_ = false;
  since_ = now;
  return counts ? target_ : std::nullopt;
}

}  // namespace cordon::watch
