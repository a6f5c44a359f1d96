#include "cordon/policy/secret.hpp"

#include "cordon/policy/text.hpp"

namespace cordon::policy {

std::vector<std::string> Secret::fields() const {
  if (headers.empty()) {
    return {"authorization", "x-api-key", "api-key", "x-goog-api-key", "private-token"};
  }
  std::vector<std::string> lower;
  lower.reserve(headers.size());
  for (const std::string& header : headers) lower.push_back(lower_case(header));
  return lower;
}

}  // namespace cordon::policy
