#include "link.hpp"

#include <linux/sockios.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>

#include "cordon/io/socket.hpp"
#include "libraries.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t kRecord = 16384;
constexpr std::size_t kRecordOverhead = 64;

bool is_complaint_about_certificate(unsigned long error) {
  const int alert = ERR_GET_REASON(error) - SSL_AD_REASON_OFFSET;
  return alert == SSL_AD_UNKNOWN_CA || alert == SSL_AD_BAD_CERTIFICATE ||
         alert == SSL_AD_CERTIFICATE_UNKNOWN;
}

}  // namespace

struct Link::Socket : std::enable_shared_from_this<Socket> {
  using Descriptor = asio::posix::stream_descriptor;

  Socket(asio::io_context& io, std::function<void()> on_ready)
      : descriptor(io), wake(std::move(on_ready)) {}

  void await(Descriptor::wait_type type, bool Socket::* ready) {
    this->*ready = false;
    descriptor.async_wait(type, [weak = weak_from_this(), ready](asio::error_code /*error*/) {
      const std::shared_ptr<Socket> self = weak.lock();
      if (!self) return;
      (*self).*ready = true;
      self->wake();
    });
  }

  Descriptor descriptor;
  std::function<void()> wake;
  bool readable = true;
  bool writable = true;
};

/// OpenSSL reads from the socket, and writes to a buffer so that many records leave in one call.
struct Link::Transport {
  static Link& link_of(BIO* bio) { return *static_cast<Link*>(openssl().BIO_get_data(bio)); }

  static int read(BIO* bio, char* into, int size) {
    Link& link = link_of(bio);
    openssl().BIO_clear_flags(bio, BIO_FLAGS_RWS | BIO_FLAGS_SHOULD_RETRY);
    if (const std::size_t count = link.early_.view().copy(into, size); count > 0) {
      link.early_.drop(count);
      return static_cast<int>(count);
    }
    const long count = link.read_socket(into, size);
    if (count < 0 && errno == EAGAIN)
      openssl().BIO_set_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
    return static_cast<int>(count);
  }

  static int write(BIO* bio, const char* bytes, int size) {
    link_of(bio).sealed_.append({bytes, static_cast<std::size_t>(size)});
    return size;
  }

  static long control(BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
    return command == BIO_CTRL_FLUSH ? 1 : 0;
  }

  static BIO_METHOD* make_method() {
    const OpenSsl& api = openssl();
    BIO_METHOD* method = api.BIO_meth_new(BIO_TYPE_SOURCE_SINK, "link");
    require(method != nullptr && api.BIO_meth_set_read(method, read) &&
                api.BIO_meth_set_write(method, write) && api.BIO_meth_set_ctrl(method, control),
            "set up TLS");
    return method;
  }
};

Link::Link(asio::io_context& io, sys::Fd socket, std::function<void()> wake)
    : socket_(std::make_shared<Socket>(io, std::move(wake))) {
  asio::error_code error;
  socket_->descriptor.assign(socket.get(), error);
  if (!error) socket.release();
}

// `wake` may be what destroys the link, and holds the Socket until it returns.
Link::~Link() {
  asio::error_code ignored;
  socket_->descriptor.close(ignored);
}

int Link::fd() const { return socket_->descriptor.native_handle(); }

void Link::start_tls(Owned<SSL> ssl) {
  static const BIO_METHOD* const kMethod = Transport::make_method();
  const OpenSsl& api = openssl();
  BIO* bio = api.BIO_new(kMethod);
  require(bio != nullptr, "set up TLS");
  api.BIO_set_data(bio, this);
  api.BIO_set_init(bio, 1);
  api.SSL_set_bio(ssl.get(), bio, bio);
  ssl_ = std::move(ssl);
  early_.take_from(pipe.in, pipe.in.size());
  pipe.end = Pipe::End::kOpen;
}

bool Link::chose_http2() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  if (ssl_) openssl().SSL_get0_alpn_selected(ssl_.get(), &name, &size);
  return std::string_view(reinterpret_cast<const char*>(name), size) == "h2";
}

long Link::read_socket(char* into, std::size_t size) {
  errno = EAGAIN;
  if (!socket_->readable) return -1;
  const long count = ::recv(fd(), into, size, MSG_DONTWAIT);
  bytes_read_ += std::max(count, 0L);
  // The kernel reports a reset once. If a write got it, a read sees what looks like a clean end.
  saw_end_ = count == 0 && !write_failed_;
  if (count < 0 && errno == EAGAIN) {
    socket_->await(Socket::Descriptor::wait_read, &Socket::readable);
    errno = EAGAIN;
  }
  return count;
}

bool Link::shake_hands() {
  const OpenSsl& api = openssl();
  api.ERR_clear_error();
  const int result = api.SSL_do_handshake(ssl_.get());
  secured_ = result == 1;
  if (secured_) return true;
  starved_ = api.SSL_get_error(ssl_.get(), result) == SSL_ERROR_WANT_READ;
  if (starved_) return false;

  pipe.end = Pipe::End::kBroken;
  note_failure();
  return true;
}

void Link::note_failure() {
  const OpenSsl& api = openssl();
  const long verdict = api.SSL_get_verify_result(ssl_.get());
  const unsigned long error = api.ERR_peek_error();
  const char* reason = verdict != X509_V_OK ? api.X509_verify_cert_error_string(verdict)
                                            : api.ERR_reason_error_string(error);
  failure_ = reason != nullptr ? reason : "";
  certificate_failed_ = verdict != X509_V_OK || is_complaint_about_certificate(error);
}

void Link::decrypt() {
  const OpenSsl& api = openssl();
  api.ERR_clear_error();
  pipe.in.room(kBatch + kRecord - pipe.in.size());
  int count = 1;
  while (!pipe.in.full() && count > 0) {
    count = api.SSL_read(ssl_.get(), pipe.in.room(kRecord), kRecord);
    pipe.in.grow(std::max(count, 0));
  }
  const int error = count > 0 ? SSL_ERROR_NONE : api.SSL_get_error(ssl_.get(), count);
  starved_ = error == SSL_ERROR_WANT_READ;
  if (error == SSL_ERROR_NONE || starved_) return;
  if (error == SSL_ERROR_SSL && !saw_end_) note_failure();
  pipe.end = error == SSL_ERROR_ZERO_RETURN ? Pipe::End::kClosed
             : saw_end_                     ? Pipe::End::kUnannounced
                                            : Pipe::End::kBroken;
}

bool Link::receive() {
  // A peer can ask for new keys, and each answer would wait here if it never read them.
  const bool clogged = sealed_.size() > 4 * kBatch;
  if (pipe.ended() || pipe.in.full() || clogged) return false;
  if (!socket_->readable && (!ssl_ || starved_)) return false;
  // Reading may give OpenSSL something to say.
  const std::size_t sealed = sealed_.size();
  if (is_shaking_hands()) return shake_hands() || sealed_.size() > sealed;
  const std::size_t before = pipe.in.size();
  if (ssl_) {
    decrypt();
  } else if (const long count = read_socket(pipe.in.room(kBatch), kBatch); count > 0) {
    pipe.in.grow(count);
  } else if (count == 0 || errno != EAGAIN) {
    pipe.end = saw_end_ ? Pipe::End::kClosed : Pipe::End::kBroken;
  }
  return pipe.in.size() > before || sealed_.size() > sealed || pipe.ended();
}

void Link::encrypt() {
  const OpenSsl& api = openssl();
  if (!secured_ || !sealed_.empty()) return;
  if (const std::size_t size = std::min(pipe.out.size(), 2 * kBatch); size > 0) {
    sealed_.room(size + (size / kRecord + 1) * kRecordOverhead);
    write_failed_ = api.SSL_write(ssl_.get(), pipe.out.view().data(), static_cast<int>(size)) <= 0;
    if (!write_failed_) pipe.out.drop(size);
  } else if (pipe.closing && !std::exchange(said_goodbye_, true)) {
    api.SSL_shutdown(ssl_.get());
  }
}

bool Link::send() {
  if (write_failed_ || half_closed_ || !socket_->writable) return false;
  if (ssl_) encrypt();
  Buffer& bytes = ssl_ ? sealed_ : pipe.out;
  if (bytes.empty()) {
    half_closed_ = pipe.closing;
    if (half_closed_) ::shutdown(fd(), SHUT_WR);
    return half_closed_ || write_failed_;
  }
  const long count = ::send(fd(), bytes.view().data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  write_failed_ |= count < 0 && errno != EAGAIN;
  bytes.drop(std::max(count, 0L));
  bytes_written_ += std::max(count, 0L);
  if (!bytes.empty() && !write_failed_)
    socket_->await(Socket::Descriptor::wait_write, &Socket::writable);
  return count > 0 || write_failed_;
}

bool Link::is_flushed() const {
  return write_failed_ || (pipe.out.empty() && sealed_.empty() && pipe.closing == half_closed_);
}

void Link::reset_on_close() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(fd(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

std::size_t Link::trim() {
  std::size_t held = ssl_ && !starved_ ? kBatch : 0;
  for (Buffer* buffer : {&pipe.in, &pipe.out, &early_, &sealed_}) {
    buffer->trim();
    held += buffer->capacity();
  }
  return held;
}

std::uint64_t Link::bytes_sent() const {
  return bytes_written_ - std::min(bytes_written_, io::queued(fd(), SIOCOUTQNSD).value_or(0));
}

std::uint64_t Link::unread() const {
  return pipe.in.size() + io::queued(fd(), SIOCINQ).value_or(0);
}

std::uint64_t Link::unsent() const {
  return pipe.out.size() + sealed_.size() + io::queued(fd(), SIOCOUTQNSD).value_or(0);
}

}  // namespace cordon::inspector
