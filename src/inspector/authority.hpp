#pragma once

#include <map>
#include <string>

#include "cordon/policy/host.hpp"
#include "libraries.hpp"

namespace cordon::inspector {

/// The run's certificate authority. Its key exists only in this process's memory.
class Authority {
 public:
  /// Throws SetupError.
  Authority();

  std::string pem() const;
  /// Gives `ssl` a certificate for `host`, and its key. Throws SetupError.
  void certify(SSL* ssl, const policy::Host& host);

 private:
  Owned<EVP_PKEY> key_;
  Owned<X509> certificate_;
  Owned<EVP_PKEY> leaf_key_;  ///< One for every host, made on first use.
  std::map<policy::Host, Owned<X509>> leaves_;
};

}  // namespace cordon::inspector
