#include "cordon/policy/rule_list.hpp"

#include <algorithm>

#include "cordon/policy/invalid.hpp"
#include "cordon/policy/request.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::policy {

void check_comma(std::string_view before, std::string_view after) {
  if (before.empty() || after.empty()) return;
  constexpr auto kNone = std::string_view::npos;
  const bool is_word = std::ranges::all_of(before, [](char c) { return is_letter(c) || c == '|'; });
  const std::size_t scheme = after.find("://");
  if (is_word && scheme != kNone && after.find_first_of(" \t") < scheme) {
    throw Invalid("a comma starts another rule; write methods as in 'GET|POST https://HOST/'");
  }
  // A branch may have dots, but seldom has letters alone after the last, as a host does.
  const std::size_t dot = after.rfind('.');
  const bool is_host = has(after, ':') ||
                       (dot != kNone && after.size() - dot > 2 && !is_digit(after[dot + 1])) ||
                       after.find_first_not_of("0123456789./") == kNone;
  if (has(before, '#') && !is_host) {
    throw Invalid(
        "a comma starts another rule; write the repository once for each branch, or "
        "https://HOST if a host is meant");
  }
}

std::string doubt_about_methods(const Rule& rule) {
  constexpr std::string_view kKnown[] = {
      "GET",  "HEAD", "POST", "PUT",    "PATCH", "DELETE",   "OPTIONS",   "QUERY",  "TRACE",
      "COPY", "MOVE", "LOCK", "UNLOCK", "MKCOL", "PROPFIND", "PROPPATCH", "REPORT", "SEARCH"};
  for (const std::string& method : rule.methods) {
    if (evades_inspection(method) && rule.scheme != Scheme::kHttp)
      return method + " in " + rule.flag() + " has no effect: a decrypted host is never sent it";
    if (std::ranges::count(kKnown, method) > 0) continue;
    return method + " in " + rule.flag() + " is no usual method, and covers only requests with " +
           "that very word; check its spelling";
  }
  return "";
}

}  // namespace cordon::policy
