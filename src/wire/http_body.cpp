#include <cctype>
#include <charconv>
#include <limits>

#include "cordon/wire/http.hpp"
#include "text.hpp"

namespace cordon::wire::http {
namespace {

// Larger sizes wrap around in servers that keep them in a signed 32-bit number.
constexpr std::uint64_t kMaxChunk = std::numeric_limits<std::int32_t>::max();

bool is_name_byte(char byte) {
  return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '-' || byte == '_';
}

bool is_text_byte(char byte) { return !is_control(byte) || byte == '\t'; }

}  // namespace

BodyScanner::BodyScanner(Framing framing)
    : chunked_(framing.kind == Framing::Kind::kChunked),
      state_(chunked_ ? State::kSizeStart : State::kContent),
      remaining_(framing.kind == Framing::Kind::kUntilClose
                     ? std::numeric_limits<std::uint64_t>::max()
                     : framing.length) {
  if (!framing.has_body()) state_ = State::kDone;
}

Progress BodyScanner::progress() const {
  if (state_ == State::kInvalid) return Progress::kInvalid;
  return state_ == State::kDone ? Progress::kDone : Progress::kIncomplete;
}

void BodyScanner::skip(std::uint64_t count) {
  remaining_ -= count;
  text_size_ = 0;
  if (remaining_ == 0) state_ = chunked_ ? State::kContentCr : State::kDone;
}

std::size_t BodyScanner::scan(std::string_view bytes) {
  std::size_t used = 0;
  while (used < bytes.size() && progress() == Progress::kIncomplete) {
    if (state_ == State::kContent) {
      const std::size_t count = std::min<std::uint64_t>(remaining_, bytes.size() - used);
      skip(count);
      used += count;
      continue;
    }
    state_ = ++text_size_ > kMaxChunkText ? State::kInvalid : after(bytes[used]);
    if (state_ != State::kInvalid) ++used;
  }
  return used;
}

BodyScanner::State BodyScanner::after_size_byte(char byte) {
  unsigned digit = 0;
  if (std::from_chars(&byte, &byte + 1, digit, 16).ec == std::errc()) {
    remaining_ = remaining_ * 16 + digit;
    return remaining_ > kMaxChunk ? State::kInvalid : State::kSize;
  }
  if (state_ == State::kSizeStart) return State::kInvalid;
  if (byte == ';') return State::kExtension;
  return byte == '\r' ? State::kSizeLf : State::kInvalid;
}

BodyScanner::State BodyScanner::after(char byte) {
  const auto when = [](bool valid, State next) { return valid ? next : State::kInvalid; };
  switch (state_) {
    case State::kSizeStart:
    case State::kSize:
      return after_size_byte(byte);
    case State::kExtension:
      return byte == '\r' ? State::kSizeLf : when(is_text_byte(byte), state_);
    case State::kSizeLf:
      return when(byte == '\n', remaining_ > 0 ? State::kContent : State::kTrailerStart);
    case State::kContentCr:
      return when(byte == '\r', State::kContentLf);
    case State::kContentLf:
      return when(byte == '\n', State::kSizeStart);
    case State::kTrailerStart:
      return byte == '\r' ? State::kLastLf : when(is_name_byte(byte), State::kTrailerName);
    case State::kTrailerName:
      return byte == ':' ? State::kTrailerValue : when(is_name_byte(byte), state_);
    case State::kTrailerValue:
      return byte == '\r' ? State::kTrailerLf : when(is_text_byte(byte), state_);
    case State::kTrailerLf:
      return when(byte == '\n', State::kTrailerStart);
    case State::kLastLf:
      return when(byte == '\n', State::kDone);
    default:
      return state_;
  }
}

}  // namespace cordon::wire::http
