#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cordon/policy/host.hpp"

namespace cordon::policy {

enum class Verdict { kAllowed, kDenied, kFailed };

/// Why a connection was made, refused or lost.
enum class Reason : std::uint8_t {
  // Allowed.
  kListed,
  kPublic,
  kHostNetwork,
  // Denied.
  kNotListed,
  kPortNotListed,
  kDeniedByRule,
  kPrivateAddress,
  kForbiddenAddress,
  kSyntheticAddress,
  kNoNetwork,
  kInvalidHost,
  kNotTcp,
  kPathNotListed,
  kMethodNotListed,
  kBranchNotListed,
  kNotHttps,         ///< Plain HTTP where the rules say https://.
  kOtherCredential,  ///< An exclusive secret's field held something else.
  kNameMismatch,
  kMalformedRequest,
  kOverloaded,
  kLookupFailed,
  // Failed.
  kUnreachable,
  kTimedOut,
  kBadCertificate,  ///< The origin's, as the inspector checked it.
  kCaNotTrusted,    ///< The client refused the run's certificate authority.
  kBadResponse,     ///< The inspector can't read it, or can't search it for secrets.
  kUpstreamFailed,
};

/// For a number from a process that isn't trusted.
std::optional<Reason> reason_from(std::uint8_t number);
Verdict verdict_of(Reason reason);

/// The status of the HTTP response that cordon gives in the origin's place.
int http_status_of(Reason reason);

/// The words of reports: "allowed", "not-listed".
std::string_view code_of(Verdict verdict);
std::string_view code_of(Reason reason);

/// The flag and rule that would lift a refusal, ready to paste in a shell, or "" if none would.
std::string allowing_flag(const Destination& destination, Reason reason);

/// What happened and what to do, as in "blocked github.com:22 (port not listed); allow it with
/// --allow github.com:22". Port 0 stands for a name that was only looked up. `detail` is added in
/// the brackets.
/// `ceiling` names one that would refuse the remedy.
std::string describe(const Destination& destination, Reason reason, std::string_view detail = {},
                     std::string_view ceiling = {});

}  // namespace cordon::policy
