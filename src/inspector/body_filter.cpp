#include "body_filter.hpp"

#include <algorithm>
#include <utility>

#include "cordon/wire/bytes.hpp"

namespace cordon::inspector {
namespace {

// RFC 6455, section 5.2.
constexpr std::uint8_t kFinal = 0x80;
constexpr std::uint8_t kExtensionBits = 0x70;
constexpr std::uint8_t kOpcodeBits = 0x0f;
constexpr std::uint8_t kControl = 0x08;
constexpr std::uint8_t kMasked = 0x80;
constexpr std::uint8_t kLongestShort = 125;
constexpr std::uint8_t kTwoByteLength = 126;
constexpr std::uint8_t kEightByteLength = 127;

std::string frame_header(std::uint8_t first, std::uint64_t length) {
  std::string header(1, static_cast<char>(first));
  if (length <= kLongestShort) {
    wire::append(header, static_cast<std::uint8_t>(length));
  } else if (length <= UINT16_MAX) {
    wire::append(header, kTwoByteLength);
    wire::append(header, static_cast<std::uint16_t>(length));
  } else {
    wire::append(header, kEightByteLength);
    wire::append(header, length);
  }
  return header;
}

bool pass_scrubbed(const Scrubber& scrubber, Buffer& from, Buffer& to, bool last) {
  const std::size_t count = scrubber.scrub(from.span(), last);
  to.take_from(from, count);
  return count > 0;
}

}  // namespace

BodyFilter::BodyFilter(Kind kind) : kind_(kind) {
  if (kind == Kind::kCompressed) inflater_ = std::make_unique<Inflater>();
}

bool BodyFilter::pass(const Scrubber& scrubber, Buffer& from, Buffer& to, bool ended) {
  if (done_ || !failure_.empty()) return false;
  if (kind_ == Kind::kCompressed) return pass_compressed(scrubber, from, to, ended);
  const std::size_t before = from.size();
  if (kind_ == Kind::kWebSocket) {
    while (in_frame_ ? !from.empty() : open_frame(scrubber, from, to)) {
      if (in_frame_) pass_payload(scrubber, from, to);
    }
  } else {
    const bool at_boundary =
        kind_ == Kind::kMessages && follow_messages(from.view().substr(followed_));
    if (failure_.empty()) pass_scrubbed(scrubber, from, to, ended || at_boundary);
    followed_ = from.size();
  }
  done_ = ended && failure_.empty();
  return from.size() < before;
}

bool BodyFilter::follow_messages(std::string_view bytes) {
  constexpr std::size_t kPrefix = 5;
  constexpr std::uint8_t kCompressedMessage = 0x01;
  constexpr std::uint8_t kKnownFlags = 0x83;  // With the trailers of gRPC-Web and of Connect.
  while (!bytes.empty() && kind_ == Kind::kMessages) {
    const std::size_t count = std::min<std::uint64_t>(left_, bytes.size());
    left_ -= count;
    bytes.remove_prefix(count);
    if (bytes.empty()) break;
    prefix_ += bytes.front();
    bytes.remove_prefix(1);
    const auto flags = static_cast<std::uint8_t>(prefix_.front());
    if ((flags & ~kKnownFlags) != 0) {
      kind_ = Kind::kPlain;
    } else if ((flags & kCompressedMessage) != 0) {
      failure_ = "a compressed gRPC message";
    } else if (prefix_.size() == kPrefix) {
      left_ = wire::Reader(std::string_view(prefix_).substr(1)).number<std::uint32_t>();
      prefix_.clear();
    }
    if (!failure_.empty()) break;
  }
  return kind_ == Kind::kMessages && left_ == 0 && prefix_.empty();
}

bool BodyFilter::pass_compressed(const Scrubber& scrubber, Buffer& from, Buffer& to, bool ended) {
  const std::size_t held = clear_.size();
  const std::size_t used = inflater_->inflate(from.view(), clear_);
  from.drop(used);
  const bool moved = used > 0 || clear_.size() > held;
  if (inflater_->failed() || (ended && !moved && !inflater_->is_complete())) {
    failure_ = "compressed data that is damaged or cut short";
    return false;
  }
  done_ = ended && !moved;
  return pass_scrubbed(scrubber, clear_, to, done_) || moved;
}

bool BodyFilter::open_frame(const Scrubber& scrubber, Buffer& from, Buffer& to) {
  wire::Reader reader(from.view());
  const auto first = reader.number<std::uint8_t>();
  const auto second = reader.number<std::uint8_t>();
  const std::uint64_t length = second == kTwoByteLength     ? reader.number<std::uint16_t>()
                               : second == kEightByteLength ? reader.number<std::uint64_t>()
                                                            : second;
  if (!reader.ok()) return false;
  const bool is_control = (first & kControl) != 0;
  if ((first & kExtensionBits) != 0 || (second & kMasked) != 0 || length > INT64_MAX ||
      (is_control && length > kLongestShort)) {
    failure_ = "a WebSocket frame that is compressed, masked or malformed";
    return false;
  }
  const std::size_t header = from.size() - reader.rest().size();
  if (is_control) {
    if (reader.rest().size() < length) return false;
    scrubber.scrub(from.span().subspan(header, length), true);
    to.take_from(from, header + length);
    return true;
  }
  from.drop(header);
  in_frame_ = true;
  left_ = length;
  final_frame_ = (first & kFinal) != 0;
  opcode_ |= first & kOpcodeBits;
  // A message's last frame also carries what was held back from its earlier ones.
  if (final_frame_)
    to.append(frame_header(kFinal | std::exchange(opcode_, 0), clear_.size() + length));
  return true;
}

void BodyFilter::pass_payload(const Scrubber& scrubber, Buffer& from, Buffer& to) {
  const std::size_t taken = std::min<std::uint64_t>(left_, from.size());
  clear_.take_from(from, taken);
  left_ -= taken;
  in_frame_ = left_ > 0;
  const std::size_t count = scrubber.scrub(clear_.span(), final_frame_ && !in_frame_);
  if (!final_frame_ && count > 0) to.append(frame_header(std::exchange(opcode_, 0), count));
  to.take_from(clear_, count);
}

std::size_t BodyFilter::trim() {
  clear_.trim();
  return clear_.capacity() + (inflater_ ? Inflater::kMemory : 0);
}

}  // namespace cordon::inspector
