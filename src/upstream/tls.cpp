#include "tls.hpp"

#include <sys/socket.h>

#include <array>
#include <cstdlib>

#include "cordon/io/stream.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/upstream/openssl.hpp"

namespace cordon::upstream {
namespace {

using io::Flow;
using io::Task;

constexpr std::size_t kRecord = 16384;

const OpenSsl& openssl() {
  static const OpenSsl kApi;
  return kApi;
}

template <typename Object>
Object* require(Object* object) {
  if (object == nullptr) sys::fail("set up TLS", ENOMEM);
  return object;
}

}  // namespace

struct TlsClient::Context {
  explicit Context(int certificates)
      : ssl(require(openssl().SSL_CTX_new(openssl().TLS_client_method())), openssl().SSL_CTX_free) {
    const OpenSsl& api = openssl();
    api.SSL_CTX_set_verify(ssl.get(), SSL_VERIFY_PEER, nullptr);
    // OpenSSL would open what these variables name by itself.
    if (std::getenv("SSL_CERT_FILE") == nullptr) api.SSL_CTX_set_default_verify_file(ssl.get());
    if (std::getenv("SSL_CERT_DIR") == nullptr) api.SSL_CTX_set_default_verify_dir(ssl.get());
    if (certificates >= 0)
      api.SSL_CTX_load_verify_file(ssl.get(),
                                   ("/proc/self/fd/" + std::to_string(certificates)).c_str());
    api.SSL_CTX_ctrl(ssl.get(), SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
    api.SSL_CTX_ctrl(ssl.get(), SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS, nullptr);
  }

  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> ssl;
};

/// OpenSSL works on memory here, and the coroutines move the bytes.
class TlsClient::Session {
 public:
  Session(asio::io_context& io, const Context& context, sys::Fd connected, sys::Fd clear,
          const policy::Host& server)
      : network_(io, std::move(connected)),
        clear_(io, std::move(clear)),
        ssl_(require(api_.SSL_new(context.ssl.get())), api_.SSL_free),
        incoming_(require(api_.BIO_new(api_.BIO_s_mem()))),
        outgoing_(require(api_.BIO_new(api_.BIO_s_mem()))) {
    api_.SSL_set_bio(ssl_.get(), incoming_, outgoing_);
    if (!api_.expect_server(ssl_.get(), server)) sys::fail("set up TLS", EINVAL);
  }

  /// What went wrong, or "".
  Task<std::string> shake_hands(io::Clock::duration limit) {
    const io::Deadline deadline = io::after(limit);
    while (true) {
      api_.ERR_clear_error();
      const int result = api_.SSL_connect(ssl_.get());
      const bool goes_on = result != 1 && wants_more(result);
      co_await flush(deadline);
      if (result == 1) break;
      if (!goes_on) co_return handshake_error();
      const bool filled = co_await fill(deadline);
      if (!filled) co_return handshake_error();
    }
    co_return "";
  }

  static Task<> encrypt(std::shared_ptr<Session> self, io::Deliveries& deliveries,
                        std::shared_ptr<ConnectionObserver> observer) {
    io::Delivery delivery(deliveries, self->clear_, self->network_,
                          [owner = std::move(observer)](const io::Tally& tally) {
                            if (tally.lost > 0) owner->settled(tally);
                          });
    while (true) {
      const Flow flow = co_await self->clear_.read_more();
      if (flow != Flow::kOk) break;
      const std::string bytes = self->clear_.take(std::string::npos);
      const int size = static_cast<int>(bytes.size());
      if (self->api_.SSL_write(self->ssl_.get(), bytes.data(), size) != size) break;
      const bool sent = co_await self->flush();
      if (!sent) break;
    }
    co_await self->network_.flush(io::kNever);
    delivery.settle();
    self->api_.SSL_shutdown(self->ssl_.get());
    co_await self->flush();
    self->network_.half_close();
    ::shutdown(self->clear_.socket().fd(), SHUT_RD);
  }

  static Task<> decrypt(std::shared_ptr<Session> self) {
    bool open = true;
    while (open) {
      const auto bytes = self->take_clear_text();
      if (!bytes) break;
      auto step = bytes->empty() ? self->fill() : self->clear_.write(*bytes);
      open = co_await std::move(step);
    }
    self->clear_.half_close();
  }

 private:
  bool wants_more(int result) const {
    return api_.SSL_get_error(ssl_.get(), result) == SSL_ERROR_WANT_READ;
  }

  std::string handshake_error() const {
    const long verdict = api_.SSL_get_verify_result(ssl_.get());
    if (verdict == X509_V_OK) return "failed the TLS handshake";
    return std::string("has a certificate that isn't trusted: ") +
           api_.X509_verify_cert_error_string(verdict);
  }

  /// Empty if more must be read first; nothing at the end of the stream.
  std::optional<std::string> take_clear_text() {
    std::array<char, kRecord> buffer;
    api_.ERR_clear_error();
    const int count = api_.SSL_read(ssl_.get(), buffer.data(), kRecord);
    if (count > 0) return std::string(buffer.data(), count);
    return wants_more(count) ? std::optional<std::string>("") : std::nullopt;
  }

  std::string take_cipher_text() {
    std::array<char, 2 * kRecord> buffer;
    const int count = api_.BIO_read(outgoing_, buffer.data(), 2 * kRecord);
    return std::string(buffer.data(), std::max(count, 0));
  }

  Task<bool> flush(io::Deadline deadline = io::kNever) {
    for (std::string bytes = take_cipher_text(); !bytes.empty(); bytes = take_cipher_text()) {
      Task<bool> writing = network_.write(std::move(bytes), deadline);
      const bool sent = co_await std::move(writing);
      if (!sent) co_return false;
    }
    co_return true;
  }

  Task<bool> fill(io::Deadline deadline = io::kNever) {
    const Flow flow = co_await network_.read_more(deadline);
    if (flow != Flow::kOk) co_return false;
    const std::string bytes = network_.take(std::string::npos);
    co_return api_.BIO_write(incoming_, bytes.data(), static_cast<int>(bytes.size())) > 0;
  }

  const OpenSsl& api_ = openssl();
  io::Stream network_;
  io::Stream clear_;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  BIO* incoming_;  ///< Both belong to `ssl_`.
  BIO* outgoing_;
};

TlsClient::TlsClient(asio::io_context& io, int certificates)
    : io_(io), certificates_(certificates), senders_(io), receivers_(io) {}

TlsClient::~TlsClient() = default;

Task<Link> TlsClient::secure(sys::Fd connected, const policy::Host& server,
                             io::Clock::duration limit,
                             std::shared_ptr<ConnectionObserver> observer) {
  Link link;
  sys::ChannelPair clear = io::make_stream_pair();
  std::shared_ptr<Session> session;
  try {
    if (!clear.near) sys::fail("create a socket pair");
    if (!context_) context_ = std::make_unique<Context>(certificates_);
    session = std::make_shared<Session>(io_, *context_, std::move(connected), std::move(clear.near),
                                        server);
  } catch (const sys::SetupError& error) {
    link.error = std::string("can't be used: ") + error.what();
    co_return link;
  }
  link.error = co_await session->shake_hands(limit);
  if (!link.error.empty()) co_return link;
  senders_.spawn(Session::encrypt(session, deliveries_, std::move(observer)));
  receivers_.spawn(Session::decrypt(session));
  link.socket = std::move(clear.far);
  co_return link;
}

}  // namespace cordon::upstream
