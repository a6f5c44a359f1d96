#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cordon/control/message.hpp"
#include "cordon/policy/environment.hpp"

namespace cordon::control {

enum class Stream : std::uint8_t { kNull, kPipe, kTerminal, kStdout, kDescriptor };

struct ExecRequest {
  /// Throws Refusal.
  static ExecRequest from(const Json& request);
  Json json() const;
  bool has_terminal() const;

  std::vector<std::string> command;
  bool is_file_call = false;
  policy::Environment variables;
  /// Those of `variables` whose values come from the client's own environment.
  std::set<std::string> passed;
  std::string directory;
  std::chrono::milliseconds timeout{};
  std::array<Stream, 3> streams = {Stream::kNull, Stream::kPipe, Stream::kPipe};
  winsize size{};
  std::optional<termios> modes;
  bool wants_master = false;  ///< The pty's master comes with "started".
};

/// What a client may ask of a command that runs.
struct Order {
  enum class Kind { kSignal, kResize, kKill, kClose };

  /// Nothing if `type` is no order. Throws Refusal.
  static std::optional<Order> from(std::string_view type, const Json& fields);

  Kind kind = Kind::kKill;
  int signal = 0;
  bool to_group = false;
  winsize size{};
  Channel channel = Channel::kStdout;
};

}  // namespace cordon::control
