#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

// The frames of docs/control.md, from bytes to values.
namespace cordon::control {

inline constexpr int kVersion = 1;
inline constexpr std::size_t kMaxRequestSize = std::size_t{8} << 20;
inline constexpr std::size_t kMaxFrameSize = std::size_t{1} << 20;
inline constexpr std::size_t kOutputFrameSize = std::size_t{64} << 10;

/// An error message of the protocol. A handler throws one to answer with it, and a client throws
/// the one that it gets.
class Refusal : public std::runtime_error {
 public:
  Refusal(std::string code, const std::string& message)
      : std::runtime_error(message), code_(std::move(code)) {}

  const std::string& code() const { return code_; }

 private:
  std::string code_;
};

enum class Channel : std::uint8_t { kStdin, kStdout, kStderr, kMessage, kTerminal };

struct Frame {
  Channel channel;
  std::string payload;
  bool operator==(const Frame&) const = default;
};

std::string encode(Channel channel, std::string_view payload);

class FrameReader {
 public:
  void add(std::string_view bytes);
  /// Nothing until a frame is whole. Throws Refusal as soon as its header is wrong.
  std::optional<Frame> next(std::size_t limit);
  std::size_t buffered() const { return bytes_.size() - taken_; }

 private:
  std::string bytes_;
  std::size_t taken_ = 0;
};

}  // namespace cordon::control
