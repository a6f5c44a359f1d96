#include "authority.hpp"

#include <sys/random.h>

#include <cstdint>

#include "base64.hpp"
#include "cordon/sys/error.hpp"
#include "names.hpp"

namespace cordon::inspector {
namespace {

constexpr const char* kStep = "make a certificate";
constexpr int kDaysBackDated = 2;
constexpr int kDaysOfAuthority = 3650;
/// Browsers refuse a leaf that is valid for more than 398 days.
constexpr int kDaysOfLeaf = 390;
constexpr std::size_t kMaxLeaves = 256;
constexpr std::size_t kMaxCommonName = 64;

std::uint64_t random_number() {
  std::uint64_t number = 0;
  sys::check(::getrandom(&number, sizeof number, 0), kStep);
  return number >> 1 | 1;
}

Owned<EVP_PKEY> new_key() {
  Owned<EVP_PKEY> key(openssl().EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
                      openssl().EVP_PKEY_free);
  require(key != nullptr, "make a key");
  return key;
}

/// X509_set_pubkey first sets up every encoder that OpenSSL has, which would add a millisecond to
/// each launch. This does for a certificate that is only ever written out.
bool write_public_key(X509* certificate, EVP_PKEY* key) {
  const OpenSsl& api = openssl();
  unsigned char* point = nullptr;
  const auto size = static_cast<int>(api.EVP_PKEY_get1_encoded_public_key(key, &point));
  return size > 0 &&
         api.X509_PUBKEY_set0_param(api.X509_get_X509_PUBKEY(certificate),
                                    api.OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                                    api.OBJ_nid2obj(NID_X9_62_prime256v1), point, size) == 1;
}

struct Extension {
  int id;
  std::string value;
};

/// Without an `issuer` it is self-signed.
Owned<X509> issue(const std::string& name, EVP_PKEY* key, int days, X509* issuer,
                  EVP_PKEY* issuer_key, std::initializer_list<Extension> extensions) {
  const OpenSsl& api = openssl();
  Owned<X509> owned(api.X509_new(), api.X509_free);
  X509* made = owned.get();
  require(made != nullptr, kStep);
  if (issuer == nullptr) issuer = made;
  require(api.X509_set_version(made, X509_VERSION_3) &&
              api.ASN1_INTEGER_set_uint64(api.X509_get_serialNumber(made), random_number()) &&
              api.X509_time_adj_ex(api.X509_getm_notBefore(made), -kDaysBackDated, 0, nullptr) &&
              api.X509_time_adj_ex(api.X509_getm_notAfter(made), days, 0, nullptr) &&
              api.X509_NAME_add_entry_by_txt(api.X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                             reinterpret_cast<const unsigned char*>(name.c_str()),
                                             -1, -1, 0) &&
              api.X509_set_issuer_name(made, api.X509_get_subject_name(issuer)) &&
              (issuer == made ? write_public_key(made, key) : api.X509_set_pubkey(made, key)),
          kStep);
  X509V3_CTX context{};
  api.X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const Owned<X509_EXTENSION> extension(
        api.X509V3_EXT_nconf_nid(nullptr, &context, id, value.c_str()), api.X509_EXTENSION_free);
    require(extension && api.X509_add_ext(made, extension.get(), -1), kStep);
  }
  require(api.X509_sign(made, issuer_key, api.EVP_sha256()) > 0, kStep);
  return owned;
}

}  // namespace

// The name differs from run to run, since a store that lasts may hold an earlier run's CA.
Authority::Authority()
    : key_(new_key()),
      certificate_(issue("cordon sandbox CA " + std::to_string(random_number()), key_.get(),
                         kDaysOfAuthority, nullptr, key_.get(),
                         {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                          {NID_key_usage, "critical,keyCertSign,cRLSign"},
                          {NID_subject_key_identifier, "hash"}})),
      leaf_key_(nullptr, openssl().EVP_PKEY_free) {}

std::string Authority::pem() const {
  constexpr std::size_t kLine = 64;
  std::string der(openssl().i2d_X509(certificate_.get(), nullptr), '\0');
  auto* end = reinterpret_cast<unsigned char*>(der.data());
  openssl().i2d_X509(certificate_.get(), &end);
  const std::string digits = to_base64(der);
  std::string text = "-----BEGIN CERTIFICATE-----\n";
  for (std::size_t at = 0; at < digits.size(); at += kLine) text += digits.substr(at, kLine) + '\n';
  return text + "-----END CERTIFICATE-----\n";
}

void Authority::certify(SSL* ssl, const policy::Host& host) {
  if (!leaf_key_) leaf_key_ = new_key();
  if (!leaves_.contains(host)) {
    if (leaves_.size() >= kMaxLeaves) leaves_.clear();
    const std::string name = policy::host_text(host);
    const bool is_name = std::holds_alternative<policy::HostName>(host);
    // The gateway can't tell by which name or address a client has dialled this machine.
    const std::string others = is_loopback(host) ? ",DNS:localhost,IP:127.0.0.1,IP:::1" : "";
    leaves_.emplace(host, issue(name.size() <= kMaxCommonName ? name : "cordon sandbox",
                                leaf_key_.get(), kDaysOfLeaf, certificate_.get(), key_.get(),
                                {{NID_basic_constraints, "critical,CA:FALSE"},
                                 {NID_key_usage, "critical,digitalSignature"},
                                 {NID_ext_key_usage, "serverAuth"},
                                 {NID_subject_alt_name, (is_name ? "DNS:" : "IP:") + name + others},
                                 {NID_subject_key_identifier, "hash"},
                                 {NID_authority_key_identifier, "keyid:always"}}));
  }
  require(openssl().SSL_use_certificate(ssl, leaves_.at(host).get()) &&
              openssl().SSL_use_PrivateKey(ssl, leaf_key_.get()),
          kStep);
}

}  // namespace cordon::inspector
