#include "lab/tls.hpp"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <atomic>

#include "lab/network.hpp"

namespace cordon::lab {
namespace {

using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using Extensions = std::vector<std::pair<int, std::string>>;

// One key serves the authority and the servers: it guards nothing, and never leaves memory.
EVP_PKEY* key() {
  static EVP_PKEY* const key = EVP_EC_gen("P-256");
  return key;
}

Certificate issue(const char* subject, X509* issuer, const Extensions& extensions) {
  constexpr long kDay = 86400;
  static std::atomic<long> serial;
  Certificate certificate(X509_new(), X509_free);
  X509* raw = certificate.get();
  if (issuer == nullptr) issuer = raw;
  X509_set_version(raw, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(raw), ++serial);
  X509_gmtime_adj(X509_getm_notBefore(raw), -kDay);
  X509_gmtime_adj(X509_getm_notAfter(raw), 7 * kDay);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(raw), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(subject), -1, -1, 0);
  X509_set_issuer_name(raw, X509_get_subject_name(issuer));
  X509_set_pubkey(raw, key());
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, raw, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str());
    if (extension != nullptr) X509_add_ext(raw, extension, -1);
    X509_EXTENSION_free(extension);
  }
  X509_sign(raw, key(), EVP_sha256());
  return certificate;
}

X509* authority() {
  static const Certificate certificate = issue("cordon lab authority", nullptr,
                                               {{NID_basic_constraints, "critical,CA:TRUE"},
                                                {NID_key_usage, "critical,keyCertSign"},
                                                {NID_subject_key_identifier, "hash"}});
  return certificate.get();
}

int present_certificate(SSL* session, void* server_name) {
  const char* asked = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
  std::string names = "DNS:" + std::string(asked != nullptr ? asked : "localhost");
  if (asked != nullptr) *static_cast<std::string*>(server_name) = asked;
  for (const std::string& address : far_addresses() + Args{"127.0.0.1"}) names += ",IP:" + address;
  const Certificate certificate = issue("cordon lab server", authority(),
                                        {{NID_subject_alt_name, names},
                                         {NID_ext_key_usage, "serverAuth"},
                                         {NID_authority_key_identifier, "keyid:always"}});
  return SSL_use_cert_and_key(session, certificate.get(), key(), nullptr, 1);
}

}  // namespace

const std::string& authority_pem() {
  static const std::string pem = [] {
    const std::unique_ptr<BIO, decltype(&BIO_free)> memory(BIO_new(BIO_s_mem()), BIO_free);
    PEM_write_bio_X509(memory.get(), authority());
    char* data = nullptr;
    const long size = BIO_get_mem_data(memory.get(), &data);
    return std::string(data, size);
  }();
  return pem;
}

SSL* new_tls_session(std::string& server_name) {
  static SSL_CTX* const context = SSL_CTX_new(TLS_server_method());
  SSL* session = SSL_new(context);
  // A resumed session would skip the callback that records the name.
  SSL_set_num_tickets(session, 0);
  SSL_set_cert_cb(session, present_certificate, &server_name);
  return session;
}

}  // namespace cordon::lab
