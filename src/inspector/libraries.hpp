#pragma once

#include <openssl/x509v3.h>

#include <memory>

#include "cordon/upstream/openssl.hpp"

namespace cordon::inspector {

/// What the inspector needs of OpenSSL beyond a client's share.
struct OpenSsl : upstream::OpenSsl {
  CORDON_IMPORT(ASN1_INTEGER_set_uint64);
  CORDON_IMPORT(BIO_clear_flags);
  CORDON_IMPORT(BIO_get_data);
  CORDON_IMPORT(BIO_meth_new);
  CORDON_IMPORT(BIO_meth_set_ctrl);
  CORDON_IMPORT(BIO_meth_set_read);
  CORDON_IMPORT(BIO_meth_set_write);
  CORDON_IMPORT(BIO_set_data);
  CORDON_IMPORT(BIO_set_flags);
  CORDON_IMPORT(BIO_set_init);
  CORDON_IMPORT(ERR_peek_error);
  CORDON_IMPORT(ERR_reason_error_string);
  CORDON_IMPORT(EVP_PKEY_Q_keygen);
  CORDON_IMPORT(EVP_PKEY_free);
  CORDON_IMPORT(EVP_PKEY_get1_encoded_public_key);
  CORDON_IMPORT(EVP_sha256);
  CORDON_IMPORT(OBJ_nid2obj);
  CORDON_IMPORT(OPENSSL_init_ssl);
  CORDON_IMPORT(OPENSSL_sk_num);
  CORDON_IMPORT(OPENSSL_sk_value);
  CORDON_IMPORT(SSL_CTX_get_cert_store);
  CORDON_IMPORT(SSL_CTX_set_alpn_select_cb);
  CORDON_IMPORT(SSL_CTX_set_cert_verify_callback);
  CORDON_IMPORT(SSL_CTX_set_cipher_list);
  CORDON_IMPORT(SSL_CTX_set_ciphersuites);
  CORDON_IMPORT(SSL_CTX_set_default_read_buffer_len);
  CORDON_IMPORT(SSL_CTX_set_num_tickets);
  CORDON_IMPORT(SSL_CTX_set_options);
  CORDON_IMPORT(SSL_do_handshake);
  CORDON_IMPORT(SSL_get0_alpn_selected);
  CORDON_IMPORT(SSL_select_next_proto);
  CORDON_IMPORT(SSL_set_accept_state);
  CORDON_IMPORT(SSL_set_alpn_protos);
  CORDON_IMPORT(SSL_set_connect_state);
  CORDON_IMPORT(SSL_set_hostflags);
  CORDON_IMPORT(SSL_use_PrivateKey);
  CORDON_IMPORT(SSL_use_certificate);
  CORDON_IMPORT(TLS_server_method);
  CORDON_IMPORT(X509V3_EXT_nconf_nid);
  CORDON_IMPORT(X509V3_set_ctx);
  CORDON_IMPORT(X509_EXTENSION_free);
  CORDON_IMPORT(X509_NAME_add_entry_by_txt);
  CORDON_IMPORT(X509_NAME_get0_der);
  CORDON_IMPORT(X509_PUBKEY_set0_param);
  CORDON_IMPORT(X509_STORE_CTX_get0_untrusted);
  CORDON_IMPORT(X509_STORE_add_cert);
  CORDON_IMPORT(X509_add_ext);
  CORDON_IMPORT(X509_free);
  CORDON_IMPORT(X509_get_X509_PUBKEY);
  CORDON_IMPORT(X509_get_issuer_name);
  CORDON_IMPORT(X509_get_serialNumber);
  CORDON_IMPORT(X509_get_subject_name);
  CORDON_IMPORT(X509_getm_notAfter);
  CORDON_IMPORT(X509_getm_notBefore);
  CORDON_IMPORT(X509_new);
  CORDON_IMPORT(X509_set_issuer_name);
  CORDON_IMPORT(X509_set_pubkey);
  CORDON_IMPORT(X509_set_version);
  CORDON_IMPORT(X509_sign);
  CORDON_IMPORT(X509_time_adj_ex);
  CORDON_IMPORT(X509_verify_cert);
  CORDON_IMPORT(d2i_X509_AUX);
  CORDON_IMPORT(i2d_X509);
};

/// These load their library at the first call, and throw SetupError if it is missing.
const OpenSsl& openssl();
void load_nghttp2();
void load_zlib();

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

/// Throws SetupError unless OpenSSL's call has succeeded.
void require(bool succeeded, const char* step);

}  // namespace cordon::inspector
