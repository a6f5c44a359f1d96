#pragma once

#include <string>
#include <vector>

#include "cordon/sys/fd.hpp"
#include "libraries.hpp"

namespace cordon::inspector {

/// The certificates that origins are verified with. OpenSSL takes a tenth of a second to parse a
/// system's bundle, so it is given only those that a server's chain names.
class Roots {
 public:
  /// A file of PEM certificates, which is read when the first origin is verified.
  void add(sys::Fd file) { files_.push_back(std::move(file)); }
  /// Has `context` verify with these roots, which must outlive it.
  void serve(SSL_CTX* context);

 private:
  void read_files();
  /// Hands the store those that hold these bytes, and the issuers of those.
  void load_matching(std::string_view bytes);
  int verify(X509_STORE_CTX* chain);

  std::vector<sys::Fd> files_;
  std::vector<std::string> unloaded_;  ///< In DER.
  std::vector<std::string> loaded_;
  X509_STORE* store_ = nullptr;
};

}  // namespace cordon::inspector
