#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <string>

#include "cordon/policy/host.hpp"
#include "cordon/sys/library.hpp"

namespace cordon::upstream {

/// Loads OpenSSL, with the calls that any TLS client needs. Throws SetupError.
struct OpenSsl {
  /// Has `ssl` ask for `server` by name, and accept a certificate only for it.
  bool expect_server(SSL* ssl, const policy::Host& server) const {
    std::string name = policy::host_text(server);
    if (std::holds_alternative<policy::HostName>(server)) {
      SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, name.data());
    }
    return SSL_set1_host(ssl, name.c_str()) == 1;
  }

  sys::Library library{{"libssl.so.3"}, "libssl3"};
  CORDON_IMPORT(BIO_new);
  CORDON_IMPORT(BIO_read);
  CORDON_IMPORT(BIO_s_mem);
  CORDON_IMPORT(BIO_write);
  CORDON_IMPORT(ERR_clear_error);
  CORDON_IMPORT(SSL_CTX_ctrl);
  CORDON_IMPORT(SSL_CTX_free);
  CORDON_IMPORT(SSL_CTX_load_verify_file);
  CORDON_IMPORT(SSL_CTX_new);
  CORDON_IMPORT(SSL_CTX_set_default_verify_dir);
  CORDON_IMPORT(SSL_CTX_set_default_verify_file);
  CORDON_IMPORT(SSL_CTX_set_verify);
  CORDON_IMPORT(SSL_connect);
  CORDON_IMPORT(SSL_ctrl);
  CORDON_IMPORT(SSL_free);
  CORDON_IMPORT(SSL_get_error);
  CORDON_IMPORT(SSL_get_verify_result);
  CORDON_IMPORT(SSL_new);
  CORDON_IMPORT(SSL_read);
  CORDON_IMPORT(SSL_set1_host);
  CORDON_IMPORT(SSL_set_bio);
  CORDON_IMPORT(SSL_shutdown);
  CORDON_IMPORT(SSL_write);
  CORDON_IMPORT(TLS_client_method);
  CORDON_IMPORT(X509_verify_cert_error_string);
};

}  // namespace cordon::upstream
