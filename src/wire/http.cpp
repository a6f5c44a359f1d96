#include "cordon/wire/http.hpp"

#include "text.hpp"

namespace cordon::wire::http {
namespace {

std::string_view phrase_of(int status) {
  switch (status) {
    case 400:
      return "Bad Request";
    case 403:
      return "Forbidden";
    case 502:
      return "Bad Gateway";
    case 503:
      return "Service Unavailable";
    case 504:
      return "Gateway Timeout";
    default:
      return "Error";
  }
}

}  // namespace

std::optional<std::string_view> Head::find(std::string_view name) const {
  for (const Field& field : fields) {
    if (equals_ignoring_case(field.name, name)) return field.value;
  }
  return std::nullopt;
}

bool Head::lists(std::string_view name, std::string_view token) const {
  constexpr std::string_view kSeparators = ", \t";
  for (const Field& field : fields) {
    if (!equals_ignoring_case(field.name, name)) continue;
    for (std::string_view rest = field.value; !(rest = after_any(rest, kSeparators)).empty();) {
      const std::string_view item = rest.substr(0, rest.find_first_of(kSeparators));
      if (equals_ignoring_case(item, token)) return true;
      rest.remove_prefix(item.size());
    }
  }
  return false;
}

void Head::remove(std::string_view name) {
  std::erase_if(fields, [&](const Field& field) { return equals_ignoring_case(field.name, name); });
}

void Head::set(std::string_view name, std::string_view value) {
  Field field{std::string(name), std::string(value)};
  remove(field.name);
  fields.push_back(std::move(field));
}

std::string Request::text() const {
  std::string head = method + " " + target + " HTTP/1." + std::to_string(minor_version) + "\r\n";
  for (const Field& field : fields) {
    head.append(field.name).append(": ").append(field.value).append("\r\n");
  }
  return head + "\r\n";
}

std::optional<AbsoluteTarget> AbsoluteTarget::parse(std::string_view target) {
  constexpr std::string_view kScheme = "http://";
  if (!starts_ignoring_case(target, kScheme)) return std::nullopt;
  target.remove_prefix(kScheme.size());
  const std::string_view authority = target.substr(0, target.find_first_of("/?"));
  if (authority.empty() || authority.find_first_of("@#\\") != authority.npos) return std::nullopt;
  const std::string path(target.substr(authority.size()));
  return AbsoluteTarget{std::string(authority), path.starts_with('/') ? path : "/" + path};
}

std::string closing_response(int status, std::string_view text) {
  return "HTTP/1.1 " + std::to_string(status) + " " + std::string(phrase_of(status)) +
         "\r\nContent-Type: text/plain\r\nX-Content-Type-Options: nosniff\r\nConnection: close"
         "\r\nContent-Length: " +
         std::to_string(text.size()) + "\r\n\r\n" + std::string(text);
}

}  // namespace cordon::wire::http
