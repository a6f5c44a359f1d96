#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "cordon/sys/fd.hpp"
#include "pipe.hpp"

namespace asio {
class io_context;
}
struct ssl_st;

namespace cordon::inspector {

/// A socket, perhaps under TLS, that fills and empties a Pipe without blocking.
class Link {
 public:
  /// `wake` is called when the socket has become ready for what last had to wait.
  Link(asio::io_context& io, sys::Fd socket, std::function<void()> wake);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  int fd() const;
  /// What has come in so far is the start of the handshake.
  void start_tls(std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl);
  bool is_shaking_hands() const { return ssl_ && !secured_; }
  bool chose_http2() const;
  /// Why TLS failed, in OpenSSL's words, or "".
  const std::string& failure() const { return failure_; }
  /// Whether that was over a certificate: the peer's if this is the client, and otherwise ours.
  bool certificate_failed() const { return certificate_failed_; }

  /// Both return whether anything changed.
  bool receive();
  bool send();
  /// Whether the kernel has all that was to be sent, or never will.
  bool is_flushed() const;
  bool cannot_send() const { return write_failed_; }
  /// Makes the close a reset, so that a part can't pass for the whole.
  void reset_on_close();

  /// Frees empty buffers, and returns the memory that it still holds.
  std::size_t trim();
  /// Bytes that wait to be read or sent, here or in the kernel.
  std::uint64_t unread() const;
  std::uint64_t unsent() const;
  std::uint64_t bytes_read() const { return bytes_read_; }
  std::uint64_t bytes_written() const { return bytes_written_; }
  /// Those of them that have left this machine.
  std::uint64_t bytes_sent() const;

  Pipe pipe;

 private:
  struct Socket;
  struct Transport;

  /// As recv(2).
  long read_socket(char* into, std::size_t size);
  bool shake_hands();
  void note_failure();
  void decrypt();
  void encrypt();

  std::shared_ptr<Socket> socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_{nullptr, nullptr};
  Buffer early_;   ///< Read before TLS began.
  Buffer sealed_;  ///< Records to send.
  std::string failure_;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t bytes_written_ = 0;
  bool secured_ = false;
  bool starved_ = false;  ///< OpenSSL has used up all that was read.
  bool certificate_failed_ = false;
  bool said_goodbye_ = false;
  bool half_closed_ = false;
  bool saw_end_ = false;
  bool write_failed_ = false;
};

}  // namespace cordon::inspector
