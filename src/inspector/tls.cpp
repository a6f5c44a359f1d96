#include "tls.hpp"

#include <string_view>

#include "buffer.hpp"

namespace cordon::inspector {
namespace {

constexpr const char* kStep = "set up TLS";
/// In ALPN's format.
constexpr std::string_view kBothVersions = "\x02h2\x08http/1.1";
constexpr std::string_view kHttp1Only = kBothVersions.substr(3);

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

Owned<SSL_CTX> new_context(const SSL_METHOD* method) {
  const OpenSsl& api = openssl();
  Owned<SSL_CTX> owned(api.SSL_CTX_new(method), api.SSL_CTX_free);
  SSL_CTX* context = owned.get();
  require(context != nullptr, kStep);
  // Every byte is decrypted and encrypted again, so the quickest cipher comes first.
  require(api.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr) &&
              api.SSL_CTX_set_ciphersuites(context,
                                           "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                                           "TLS_CHACHA20_POLY1305_SHA256") &&
              api.SSL_CTX_set_cipher_list(context,
                                          "ECDHE+AES128+AESGCM:HIGH:!aNULL:!PSK:!SRP:@SECLEVEL=2"),
          kStep);
  api.SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_COMPRESSION);
  api.SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, nullptr);
  api.SSL_CTX_ctrl(context, SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS, nullptr);
  api.SSL_CTX_ctrl(context, SSL_CTRL_SET_READ_AHEAD, 1, nullptr);
  api.SSL_CTX_set_default_read_buffer_len(context, kBatch);
  return owned;
}

int choose_version(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* size,
                   const unsigned char* offered, unsigned offered_size, void* /*argument*/) {
  const int found = openssl().SSL_select_next_proto(const_cast<unsigned char**>(chosen), size,
                                                    bytes_of(kBothVersions), kBothVersions.size(),
                                                    offered, offered_size);
  return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

Owned<SSL> new_session(SSL_CTX* context) {
  Owned<SSL> ssl(openssl().SSL_new(context), openssl().SSL_free);
  require(ssl != nullptr, kStep);
  return ssl;
}

}  // namespace

Owned<SSL> Tls::server_for(const policy::Host& host) {
  const OpenSsl& api = openssl();
  if (!server_) {
    server_ = new_context(api.TLS_server_method());
    api.SSL_CTX_set_options(server_.get(), SSL_OP_CIPHER_SERVER_PREFERENCE |
                                               SSL_OP_PRIORITIZE_CHACHA | SSL_OP_NO_RENEGOTIATION);
    api.SSL_CTX_set_num_tickets(server_.get(), 0);
    api.SSL_CTX_set_alpn_select_cb(server_.get(), choose_version, nullptr);
  }
  Owned<SSL> ssl = new_session(server_.get());
  authority.certify(ssl.get(), host);
  api.SSL_set_accept_state(ssl.get());
  return ssl;
}

Owned<SSL> Tls::client_for(const policy::Host& host, bool offer_http2) {
  const OpenSsl& api = openssl();
  if (!client_) {
    client_ = new_context(api.TLS_client_method());
    api.SSL_CTX_set_verify(client_.get(), SSL_VERIFY_PEER, nullptr);
    api.SSL_CTX_set_options(client_.get(), SSL_OP_NO_RENEGOTIATION);
    roots.serve(client_.get());
  }
  Owned<SSL> ssl = new_session(client_.get());
  const std::string_view offer = offer_http2 ? kBothVersions : kHttp1Only;
  api.SSL_set_hostflags(ssl.get(), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  require(api.expect_server(ssl.get(), host) &&
              api.SSL_set_alpn_protos(ssl.get(), bytes_of(offer), offer.size()) == 0,
          kStep);
  api.SSL_set_connect_state(ssl.get());
  return ssl;
}

}  // namespace cordon::inspector
