#pragma once

#include <sys/types.h>

#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cordon/control/message.hpp"

// What the sandboxes have said of themselves. All text in it is printable.
namespace cordon::watch {

using Clock = std::chrono::steady_clock;

struct Traffic {
  std::string destination;  ///< "example.com:443"; the name alone if it was only looked up.
  std::string verdict;
  std::string reason;
  std::uint64_t count = 0;
  std::uint64_t open = 0;
  std::uint64_t bytes_out = 0;
  std::uint64_t bytes_in = 0;
};

struct Question {
  std::uint64_t id = 0;
  std::string destination;
  std::uint64_t count = 0;
  std::chrono::milliseconds remaining{};
};

struct Sandbox {
  void take_status(const control::Json& status);
  void take_activity(const control::Json& activity);

  std::string name;
  pid_t pid = 0;
  std::string command;
  std::string workspace;
  std::string network;
  bool answers = true;
  std::chrono::milliseconds age{};
  std::chrono::milliseconds cpu_time{};
  double cpus = 0;  ///< Between the last readings.
  std::uint64_t memory = 0;
  std::uint64_t processes = 0;
  std::vector<Traffic> traffic;  ///< In an order that new bytes don't change.
  std::uint64_t omitted = 0;
  std::vector<Question> questions;

 private:
  std::chrono::milliseconds cpu_measured_at_{};
};

using Sandboxes = std::map<std::string, Sandbox>;

/// What a key acts on: a question, or else a line of traffic. It holds the supervisor's pid, so it
/// means nothing to a later sandbox of that name.
struct Target {
  auto operator<=>(const Target&) const = default;

  std::string sandbox;
  pid_t pid = 0;
  std::uint64_t question = 0;
  std::string destination;
  std::string reason;
};

/// In the order of the screen: every question, and then the traffic.
std::vector<Target> targets_in(const Sandboxes& sandboxes);

/// "host:port" from those two fields.
std::string destination_in(const control::Json& record);
/// "912 B", "4.2 MiB".
std::string bytes_text(std::uint64_t bytes);

}  // namespace cordon::watch
