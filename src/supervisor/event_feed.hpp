#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/io/tasks.hpp"

namespace cordon::supervisor {

/// Hands events to the readers on the control socket. It waits for none of them, and holds only so
/// much for each.
class EventFeed {
 public:
  static constexpr std::size_t kMaxBytesForOne = std::size_t{256} << 10;
  static constexpr std::size_t kMaxBytesForAll = std::size_t{8} << 20;

  struct Reader {
    std::vector<std::string> only;  ///< The events that it wants; all, if empty.
    std::vector<std::string> waiting;
    std::uint64_t lost = 0;  ///< Events that came after those that wait, and were dropped.
    io::Event changed;
    std::size_t bytes = 0;  ///< Of those that wait, and of those that it is sending.
  };

  /// It reads for as long as the result is held, which may be longer than the feed lasts.
  std::shared_ptr<Reader> subscribe(std::vector<std::string> only);
  bool has_readers();

  /// `line` is one of --events.
  void publish(std::string_view line);
  /// To one reader alone, whatever it has waiting.
  static void add(Reader& reader, std::string_view line);

  void end();
  bool has_ended() const { return ended_; }

 private:
  std::vector<std::weak_ptr<Reader>> readers_;
  bool ended_ = false;
};

}  // namespace cordon::supervisor
