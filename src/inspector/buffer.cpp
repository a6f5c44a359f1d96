#include "buffer.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace cordon::inspector {

char* Buffer::room(std::size_t count) {
  if (capacity_ - end_ >= count) return bytes_.get() + end_;
  const std::size_t kept = size();
  if (capacity_ - kept >= count && kept <= begin_) {
    std::memcpy(bytes_.get(), bytes_.get() + begin_, kept);
  } else {
    capacity_ = kept + std::max(count, kept);
    auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
    std::copy_n(bytes_.get() + begin_, kept, larger.get());
    bytes_ = std::move(larger);
  }
  begin_ = 0;
  end_ = kept;
  return bytes_.get() + end_;
}

void Buffer::append(std::string_view bytes) {
  std::copy_n(bytes.data(), bytes.size(), room(bytes.size()));
  grow(bytes.size());
}

void Buffer::take_from(Buffer& from, std::size_t count) {
  const std::size_t left = from.size() - count;
  if (empty() && left < count && count > from.capacity_ / 8) {
    std::swap(*this, from);
    from.append(view().substr(count));
    end_ -= left;
  } else {
    append(from.view().substr(0, count));
    from.drop(count);
  }
}

void Buffer::drop(std::size_t count) {
  begin_ += count;
  if (empty()) begin_ = end_ = 0;
}

void Buffer::trim() {
  if (empty()) *this = {};
}

}  // namespace cordon::inspector
