#include "roots.hpp"

#include <algorithm>
#include <utility>

#include "base64.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t kMaxFile = std::size_t{32} << 20;

std::string_view issuer_of(X509* certificate) {
  const unsigned char* der = nullptr;
  std::size_t size = 0;
  openssl().X509_NAME_get0_der(openssl().X509_get_issuer_name(certificate), &der, &size);
  return {reinterpret_cast<const char*>(der), size};
}

bool holds(const std::string& der, std::string_view bytes) { return der.find(bytes) != der.npos; }

}  // namespace

void Roots::serve(SSL_CTX* context) {
  store_ = openssl().SSL_CTX_get_cert_store(context);
  openssl().SSL_CTX_set_cert_verify_callback(
      context,
      [](X509_STORE_CTX* chain, void* self) { return static_cast<Roots*>(self)->verify(chain); },
      this);
}

void Roots::read_files() {
  // This also ends the first line of a "TRUSTED CERTIFICATE", and the last line of either kind.
  constexpr std::string_view kLabel = " CERTIFICATE-----";
  for (const sys::Fd& file : std::exchange(files_, {})) {
    const std::string text = sys::read_all(file.get(), kMaxFile).value_or("");
    for (std::size_t at = 0; (at = text.find(kLabel, at)) != text.npos;) {
      at += kLabel.size();
      const std::size_t end = text.find("-----", at);
      if (end == text.npos || text.compare(end, 8, "-----END") != 0) continue;
      unloaded_.push_back(from_base64(std::string_view(text).substr(at, end - at)));
    }
  }
}

void Roots::load_matching(std::string_view bytes) {
  const OpenSsl& api = openssl();
  const auto matching =
      std::ranges::partition(unloaded_, [&](const std::string& der) { return !holds(der, bytes); });
  const std::vector<std::string> found(matching.begin(), matching.end());
  unloaded_.erase(matching.begin(), matching.end());
  for (const std::string& der : found) {
    const auto* start = reinterpret_cast<const unsigned char*>(der.data());
    const Owned<X509> root(api.d2i_X509_AUX(nullptr, &start, static_cast<long>(der.size())),
                           api.X509_free);
    if (!root || api.X509_STORE_add_cert(store_, root.get()) != 1) continue;
    loaded_.push_back(der);
    load_matching(issuer_of(root.get()));
  }
}

int Roots::verify(X509_STORE_CTX* chain) {
  const OpenSsl& api = openssl();
  read_files();
  const auto* sent = reinterpret_cast<OPENSSL_STACK*>(api.X509_STORE_CTX_get0_untrusted(chain));
  bool known = false;
  for (int i = 0; i < api.OPENSSL_sk_num(sent); ++i) {
    const std::string_view issuer = issuer_of(static_cast<X509*>(api.OPENSSL_sk_value(sent, i)));
    load_matching(issuer);
    known |= std::ranges::any_of(loaded_, [&](const auto& der) { return holds(der, issuer); });
  }
  // Two spellings of a name may be equal.
  if (!known) load_matching("");
  api.ERR_clear_error();
  return api.X509_verify_cert(chain) > 0 ? 1 : 0;
}

}  // namespace cordon::inspector
