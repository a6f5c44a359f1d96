#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "cordon/io/socket.hpp"
#include "cordon/wire/http.hpp"

namespace cordon::io {

struct Traffic;

enum class Flow {
  kOk,
  kEnded,  ///< The peer has half-closed.
  kReadFailed,
  kWriteFailed,
  kTimedOut,
  kOverloaded,
  kInvalid,
};

template <typename Value>
struct Received {
  Flow flow = Flow::kOk;
  Value value{};
  std::size_t size = 0;  ///< Of the value, whose bytes are still buffered.
};

/// One side of a connection. It holds memory only for bytes that have been read and not passed on.
class Stream {
 public:
  /// Bounds the memory that all of a loop's streams hold together.
  static void limit_held_bytes(asio::io_context& io, std::size_t limit);

  Stream(asio::io_context& io, sys::Fd fd);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  Socket& socket() { return socket_; }
  std::string_view buffered() const { return buffered_; }
  /// The next bytes, if they have arrived. They stay unread.
  std::string peek(std::size_t count) const;
  /// Removes the first bytes from the buffer.
  std::string take(std::size_t count);
  /// Waits until something is buffered, or the peer has half-closed.
  Task<bool> await_input();
  Task<Flow> read_more(Deadline deadline = kNever);

  /// Reads until `parse` has a value or refuses. `patience` runs from the first byte.
  template <typename Parse, typename Value = decltype(std::declval<Parse>()("").value)>
  Task<Received<Value>> read(Parse parse, Clock::duration patience, Deadline deadline = kNever) {
    Received<Value> received;
    while (received.flow == Flow::kOk) {
      wire::Parsed<Value> parsed = parse(buffered_);
      if (parsed.done()) co_return Received<Value>{Flow::kOk, std::move(parsed.value), parsed.size};
      if (parsed.progress == wire::Progress::kInvalid) co_return Received<Value>{Flow::kInvalid};
      if (!buffered_.empty()) deadline = std::min(deadline, after(patience));
      received.flow = co_await read_more(deadline);
    }
    co_return received;
  }

  /// Writes a handshake's few bytes, for which a new socket always has room.
  void write_handshake(std::string_view bytes) { send_some(bytes); }
  Task<bool> write(std::string bytes, Deadline deadline = kNever);
  /// Sends `head` to `to`, and then this stream's bytes up to the end of the body.
  Task<Flow> forward(Stream& to, std::string head, wire::http::BodyScanner body);
  /// Sends everything that is still to come.
  Task<Flow> forward_all(Stream& to);

  void half_close();
  /// Half-closes, and reads to the end: closing with bytes unread would reset the connection, and
  /// the peer might never see what it was sent.
  Task<> close_gracefully(Deadline deadline);
  /// Waits until what was written has left, which a reset would discard.
  Task<> flush(Deadline deadline);
  /// Waits, after the end has been read, for a reset. False if the connection ends otherwise.
  Task<bool> await_reset();
  void close();
  void reset();

  // Bytes that wait, in this process or in the kernel. Once it is closed, as they were then.
  std::uint64_t unread() const;
  std::uint64_t unsent() const;
  /// Written, and not yet acknowledged by the peer.
  std::uint64_t unconfirmed() const;
  std::uint64_t bytes_read() const { return bytes_read_; }
  std::uint64_t bytes_written() const { return bytes_written_; }

 private:
  struct Moved {
    Flow flow = Flow::kOk;
    std::size_t count = 0;
  };

  struct Queues {
    std::uint64_t unread = 0;
    std::uint64_t unsent = 0;
    std::uint64_t unconfirmed = 0;
  };

  Task<Flow> pass_content(Stream& to, wire::http::BodyScanner& body);
  Task<Moved> copy_some(Stream& to, std::size_t wanted);
  Task<Moved> splice_some(Stream& to, std::size_t wanted, sys::Pipe pipe);
  /// What a read that gave no bytes means; kOk if it would have blocked.
  Flow after_empty_read(long result);
  /// The bytes that the socket took, which is 0 if it is full; negative if it is broken.
  long send_some(std::string_view bytes);
  long note_sent(long result);

  Traffic& traffic_;
  Socket socket_;
  std::string buffered_;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t bytes_written_ = 0;
  std::uint64_t unwritten_ = 0;  ///< Of a write or a splice that is under way, or has failed.
  Queues queues_at_close_;
  bool ended_ = false;
  bool write_failed_ = false;
};

/// Copies `from` to `to` until all has left, then passes on how it ended: a half-close, or a reset.
Task<> relay(std::shared_ptr<Stream> from, std::shared_ptr<Stream> to);

}  // namespace cordon::io
