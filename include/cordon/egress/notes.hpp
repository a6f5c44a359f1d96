#pragma once

#include <cstddef>
#include <set>
#include <string>

#include "cordon/egress/egress.hpp"

namespace cordon::egress {

/// Says each line once, and only so many, since the command or a peer can provoke them at will.
class Notes {
 public:
  static constexpr std::size_t kMaxLines = 20;

  explicit Notes(Observer& observer) : observer_(observer) {}

  void say(const std::string& text) {
    if (said_.size() < kMaxLines && said_.insert(text).second) observer_.note(text);
  }

 private:
  Observer& observer_;
  std::set<std::string> said_;
};

}  // namespace cordon::egress
