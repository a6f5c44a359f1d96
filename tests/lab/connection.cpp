#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <utility>

#include "cordon/sys/fd.hpp"
#include "lab/network.hpp"
#include "lab/servers.hpp"
#include "lab/tls.hpp"

namespace cordon::lab {

Connection::Connection(int fd) : fd_(fd) {
  if (fd < 0) return;
  const timeval patience{.tv_sec = kPatience / 1s};
  ::setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  const int yes = 1;
  ::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
}

Connection::Connection(Connection&& other) noexcept
    : fd_(std::exchange(other.fd_, -1)),
      tls_(std::exchange(other.tls_, nullptr)),
      server_name_(std::move(other.server_name_)),
      buffer_(std::move(other.buffer_)) {}

Connection::~Connection() {
  const sys::Fd socket(fd_);
  if (tls_ == nullptr) return;
  SSL_shutdown(tls_);
  SSL_free(tls_);
}

std::string Connection::local_address() const { return Endpoint::local(fd_).address(); }
std::string Connection::peer_address() const { return Endpoint::peer(fd_).address(); }
int Connection::local_port() const { return Endpoint::local(fd_).port(); }

bool Connection::fill() {
  char bytes[1 << 16];
  const ssize_t count = tls_ != nullptr ? SSL_read(tls_, bytes, sizeof bytes)
                                        : TEMP_FAILURE_RETRY(::read(fd_, bytes, sizeof bytes));
  if (count > 0) buffer_.append(bytes, count);
  return count > 0;
}

std::string Connection::read_some() {
  if (buffer_.empty()) fill();
  return std::exchange(buffer_, {});
}

std::string Connection::read(std::size_t size) {
  while (buffer_.size() < size && fill()) continue;
  std::string bytes = buffer_.substr(0, size);
  buffer_.erase(0, size);
  return bytes;
}

std::string Connection::read_through(std::string_view delimiter) {
  while (!contains(buffer_, delimiter)) {
    if (!fill()) return std::exchange(buffer_, {});
  }
  return read(buffer_.find(delimiter) + delimiter.size());
}

std::string Connection::read_to_end() { return read(std::string::npos); }

bool Connection::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = tls_ != nullptr
                              ? SSL_write(tls_, bytes.data(), static_cast<int>(bytes.size()))
                              : TEMP_FAILURE_RETRY(::write(fd_, bytes.data(), bytes.size()));
    if (count <= 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

void Connection::close_write() {
  if (tls_ != nullptr) SSL_shutdown(tls_);
  ::shutdown(fd_, SHUT_WR);
}

bool Connection::accept_tls() {
  tls_ = new_tls_session(server_name_);
  SSL_set_fd(tls_, fd_);
  return SSL_accept(tls_) == 1;
}

}  // namespace cordon::lab
