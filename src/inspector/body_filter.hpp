#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "buffer.hpp"
#include "inflater.hpp"
#include "scrubber.hpp"

namespace cordon::inspector {

/// Scrubs one response's body as it streams past. No I/O.
class BodyFilter {
 public:
  enum class Kind {
    kPlain,
    kCompressed,  ///< gzip or deflate, which is passed on decoded.
    kMessages,    ///< gRPC's framing. A client waits for a message's last byte, so none is held.
    kWebSocket,
  };

  explicit BodyFilter(Kind kind);

  /// Moves what it can from `from` to `to`, and returns whether that was anything. `ended`: nothing
  /// more will be added to `from`.
  bool pass(const Scrubber& scrubber, Buffer& from, Buffer& to, bool ended);
  /// Whether the last pass() left nothing of a body that has ended.
  bool is_done() const { return done_; }
  /// Why the rest can't be searched, or "".
  const std::string& failure() const { return failure_; }
  /// Frees what it can, and returns the memory that it still holds.
  std::size_t trim();

 private:
  /// Whether `bytes` end where a message does.
  bool follow_messages(std::string_view bytes);
  bool pass_compressed(const Scrubber& scrubber, Buffer& from, Buffer& to, bool ended);
  /// False if more bytes are needed.
  bool open_frame(const Scrubber& scrubber, Buffer& from, Buffer& to);
  void pass_payload(const Scrubber& scrubber, Buffer& from, Buffer& to);

  Kind kind_;
  std::unique_ptr<Inflater> inflater_;
  Buffer clear_;            ///< Decoded or unframed bytes that are held back.
  std::uint64_t left_ = 0;  ///< Of the current message or frame.
  std::string prefix_;      ///< What has come of a message's five first bytes.
  std::size_t followed_ = 0;
  bool in_frame_ = false;
  bool final_frame_ = false;
  std::uint8_t opcode_ = 0;  ///< For the next frame that is sent.
  bool done_ = false;
  std::string failure_;
};

}  // namespace cordon::inspector
