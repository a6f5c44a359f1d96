#include "libraries.hpp"

#include "cordon/sys/error.hpp"

namespace cordon::inspector {

const OpenSsl& openssl() {
  static const OpenSsl kApi = [] {
    OpenSsl api;
    // The inspector has no files, so it could load neither openssl.cnf nor what that names.
    api.OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
    return api;
  }();
  return kApi;
}

void require(bool succeeded, const char* step) {
  if (succeeded) return;
  const char* cause = openssl().ERR_reason_error_string(openssl().ERR_peek_error());
  throw sys::SetupError(step, cause != nullptr ? cause : "OpenSSL has failed");
}

}  // namespace cordon::inspector
