#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

namespace cordon::inspector {

/// Whoever fills a buffer pauses once it holds this much, which is how back-pressure travels.
inline constexpr std::size_t kBatch = std::size_t{128} << 10;

/// A queue of bytes in one piece.
class Buffer {
 public:
  std::size_t size() const { return end_ - begin_; }
  bool empty() const { return begin_ == end_; }
  bool full() const { return size() >= kBatch; }
  std::size_t capacity() const { return capacity_; }
  std::string_view view() const { return {bytes_.get() + begin_, size()}; }
  std::span<char> span() { return {bytes_.get() + begin_, size()}; }

  /// Space for `count` more bytes, which grow() then adds.
  char* room(std::size_t count);
  void grow(std::size_t count) { end_ += count; }
  void append(std::string_view bytes);
  /// Moves the first `count` bytes of `from` here, without copying them if this is empty.
  void take_from(Buffer& from, std::size_t count);
  void drop(std::size_t count);
  void clear() { drop(size()); }
  /// Frees its memory if it is empty.
  void trim();

 private:
  std::unique_ptr<char[]> bytes_;
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace cordon::inspector
