#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/policy/reason.hpp"
#include "cordon/policy/rule.hpp"
#include "cordon/policy/secret.hpp"

namespace cordon::policy {

/// What rules look at in one HTTP request.
struct Request {
  bool tls = false;
  std::string_view method;  ///< GET for a WebSocket, also one that HTTP/2's CONNECT opens.
  std::string_view target;  ///< Path and query, as sent: "/a?b".
  /// The value of each field for which is_method_override holds.
  std::vector<std::string_view> overrides;
  bool upgrade = false;  ///< It opens a two-way stream, so a method rule must list POST too.
};

/// Whether a request with this method could echo a secret or open a tunnel, so that a decrypted
/// host is never sent it.
bool evades_inspection(std::string_view method);

/// Whether servers take this field's value for the request's method.
bool is_method_override(std::string_view field);

/// The pointers live as long as the Judge that decided.
struct RequestDecision {
  bool allowed() const { return verdict_of(reason) == Verdict::kAllowed; }
  /// Whether this is a git push that may pass only if may_push holds for each of its refs.
  bool limits_push() const { return !branches.empty(); }
  /// `ref` is a full name, such as "refs/heads/main".
  bool may_push(std::string_view ref, bool deletes) const;

  Reason reason = Reason::kNotListed;
  const Rule* rule = nullptr;
  std::vector<const Secret*> secrets;  ///< To swap in this request.
  /// The exclusive secrets of this destination, whether or not they apply to this request.
  std::vector<const Secret*> exclusive;
  /// Lists of patterns. A branch must match one pattern of each list.
  std::vector<std::vector<std::string>> branches;
};

/// kListed if the rule's scheme, methods and path cover the request, or else what doesn't.
/// Host and port are not looked at.
Reason check_request(const Rule& rule, const Request& request);

/// Whether the request sends the refs and objects of a git push.
bool is_push(const Request& request);

/// Whether `pattern`, in which * stands for any text, matches all of `branch`.
bool matches_branch(std::string_view pattern, std::string_view branch);

/// A narrow allow rule that covers the request, or nullopt if none can. For a push, `ref` is the
/// ref that was refused, if it is known.
std::optional<Rule> rule_for(const Destination& destination, const Request& request,
                             std::string_view ref = {});

/// What happened and which flag would allow it, for the body of a 403. It names the path, so it
/// belongs in no report.
std::string describe(const Destination& destination, const Request& request,
                     const RequestDecision& decision, std::string_view ref = {});

}  // namespace cordon::policy
