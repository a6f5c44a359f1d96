#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "layout.hpp"

namespace cordon::watch {

/// A typed byte is its own number.
enum Key : int { kEscape = 27, kUp = 256, kDown, kPageUp, kPageDown, kErase, kResized, kOther };

/// The terminal on standard input and output, through ncursesw, which is loaded only for this.
class Screen {
 public:
  /// Null if the terminal can't show one. Throws SetupError.
  static std::unique_ptr<Screen> open();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  /// Fills in the size, and whether the locale is UTF-8.
  void describe(View& view) const;
  void draw(const std::vector<Line>& lines);
  /// Nothing if no key is waiting.
  std::optional<int> read_key();
  void ring();

 private:
  struct Curses;
  explicit Screen(std::unique_ptr<Curses> curses);

  std::unique_ptr<Curses> curses_;
};

}  // namespace cordon::watch
