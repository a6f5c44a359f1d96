#pragma once

#include <string>
#include <vector>

namespace cordon::policy {

/// A variable that the command can use but not see. Its rules are those of the policy whose
/// Rule::secret is its name. Its value is no part of a policy.
struct Secret {
  /// The fields in which the placeholder is swapped, in lower case.
  std::vector<std::string> fields() const;

  std::string name;
  std::vector<std::string> headers;  ///< As written. If empty, the usual fields for credentials.
  std::string file;                  ///< Holds the value, if not empty. Absolute in a Policy.
  bool optional = false;             ///< Without a value it is dropped, and its rules only allow.
  bool exclusive = false;            ///< Its hosts get no other credential in its fields.
  /// The placeholder is the content of `file` inside, and no variable holds it.
  bool stands_in_file = false;
  std::string origin;  ///< "--secret", "profile claude".
};

}  // namespace cordon::policy
