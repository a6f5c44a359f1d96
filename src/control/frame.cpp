#include "cordon/control/frame.hpp"

namespace cordon::control {
namespace {

constexpr std::size_t kHeaderSize = 5;

}  // namespace

std::string encode(Channel channel, std::string_view payload) {
  std::string bytes;
  bytes.reserve(kHeaderSize + payload.size());
  bytes += static_cast<char>(channel);
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(payload.size() >> shift);
  bytes += payload;
  return bytes;
}

void FrameReader::add(std::string_view bytes) {
  bytes_.erase(0, std::exchange(taken_, 0));
  bytes_ += bytes;
}

std::optional<Frame> FrameReader::next(std::size_t limit) {
  const std::string_view rest = std::string_view(bytes_).substr(taken_);
  if (rest.size() < kHeaderSize) return std::nullopt;
  const auto channel = static_cast<Channel>(rest[0]);
  if (channel > Channel::kTerminal) {
    throw Refusal("invalid",
                  "a frame starts with a channel from 0 to 4 and a length of four bytes");
  }
  std::size_t size = 0;
  for (const char byte : rest.substr(1, 4)) size = size << 8 | static_cast<unsigned char>(byte);
  if (size > limit) {
    throw Refusal("invalid", "a frame of " + std::to_string(size) + " bytes is over the limit of " +
                                 std::to_string(limit));
  }
  if (rest.size() < kHeaderSize + size) return std::nullopt;
  Frame frame{channel, std::string(rest.substr(kHeaderSize, size))};
  taken_ += kHeaderSize + size;
  if (buffered() == 0) {
    std::string().swap(bytes_);
    taken_ = 0;
  }
  return frame;
}

}  // namespace cordon::control
