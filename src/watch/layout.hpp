#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model.hpp"

// From what is known to the lines of the screen. No I/O.
namespace cordon::watch {

enum class Style { kPlain, kFaint, kStrong, kGood, kBad, kWaiting, kBar };

struct Span {
  std::string text;
  Style style = Style::kPlain;
};

struct Line {
  std::vector<Span> spans;
  bool selected = false;
};

/// What is shown besides the sandboxes.
struct View {
  int rows = 24;
  int columns = 80;
  bool unicode = true;
  std::optional<std::string> only;  ///< The one sandbox that is watched.
  std::optional<Target> target;
  bool armed = false;
  Span message;
  std::optional<std::string> path;  ///< While one is being typed.
  // The first lines in view, which lay_out() moves to keep the target among them.
  int first_question = 0;
  int first_of_traffic = 0;
};

/// Exactly `view.rows` lines, none wider than `view.columns`.
std::vector<Line> lay_out(const Sandboxes& sandboxes, View& view);

}  // namespace cordon::watch
