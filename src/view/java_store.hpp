#pragma once

#include <optional>
#include <string>
#include <string_view>

// Java's stores of trusted certificates, from bytes to bytes. What is written is PKCS #12 without a
// password, as the JDK's own store has been since version 18. Java reads that under any password,
// and where JKS is asked for too.
namespace cordon::view {

/// The entries of a JKS or PKCS #12 store, as the ContentInfo values of an AuthenticatedSafe
/// (RFC 7292). Nothing if the store is of another kind, or damaged.
std::optional<std::string> java_store_entries(std::string_view store);

/// A store of `entries` and one more trusted certificate, in DER.
std::string java_store_with(std::string_view entries, std::string_view certificate);

}  // namespace cordon::view
