#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace cordon::wire {

/// Reads fields in network order. Past the end it yields zeros and empty text, and ok() is false.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  std::string_view rest() const { return rest_; }

  std::string_view take(std::size_t count) {
    ok_ = ok_ && count <= rest_.size();
    const std::string_view taken = ok_ ? rest_.substr(0, count) : std::string_view();
    rest_.remove_prefix(ok_ ? count : rest_.size());
    return taken;
  }

  template <typename Number>
  Number number(std::size_t width = sizeof(Number)) {
    std::uint64_t value = 0;
    for (const char byte : take(width)) value = value << 8 | static_cast<std::uint8_t>(byte);
    return static_cast<Number>(value);
  }

  /// Bytes that follow their own length, which is `width` bytes wide.
  std::string_view counted(std::size_t width) { return take(number<std::size_t>(width)); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

/// Appends a number in network order.
template <typename Number>
void append(std::string& bytes, Number number) {
  for (std::size_t i = sizeof number; i-- > 0;) {
    bytes += static_cast<char>(static_cast<std::uint64_t>(number) >> (8 * i));
  }
}

}  // namespace cordon::wire
