// Secrets, from flags and profiles to a layer, and back to a profile.

#include "cordon/config/secrets.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cordon/policy/rule_list.hpp"
#include "cordon/policy/text.hpp"
#include "secret_fields.hpp"
#include "values.hpp"

namespace cordon::config {
namespace {

using policy::Invalid;
using policy::Rule;
using policy::Secret;
using Json = nlohmann::ordered_json;

constexpr std::size_t kLongestName = 128;

/// The fields that route or frame a request. A value there would go astray, or be echoed.
constexpr std::string_view kStructuralFields[] = {"host",
                                                  "content-length",
                                                  "transfer-encoding",
                                                  "connection",
                                                  "upgrade",
                                                  "te",
                                                  "trailer",
                                                  "keep-alive",
                                                  "expect",
                                                  "accept-encoding",
                                                  "content-encoding",
                                                  "range",
                                                  "proxy-authorization"};

/// Takes "NAME" and the `mark` after it off `text`.
std::string take_name(std::string_view& text, char mark, std::string_view form) {
  const std::size_t end = text.find(mark);
  const std::string_view name = policy::trimmed(text.substr(0, end));
  if (end == std::string_view::npos || !is_secret_name(name)) {
    throw Invalid("write " + std::string(form) +
                  ", where NAME is a variable's name, without $ and without its value");
  }
  text = policy::trimmed(text.substr(end + 1));
  return std::string(name);
}

void add_rules(Layer& layer, const std::string& name, const std::string& list,
               const std::string& origin) {
  if (policy::trimmed(list).empty()) throw Invalid("a secret needs a rule, as in KEY@example.com");
  std::string before;
  for (const std::string& text : split_at_commas(list)) {
    policy::check_comma(before, text);
    before = text;
    layer.rules.push_back(Rule::parse_for_secret(text, name));
    layer.rules.back().origin = origin;
  }
}

std::string checked_field(std::string_view text) {
  const auto fits = [](char c) {
    return policy::is_letter(c) || policy::is_digit(c) || policy::has("-_.", c);
  };
  if (text.empty() || text.size() > kLongestName || !std::ranges::all_of(text, fits)) {
    throw Invalid("write a field's name alone, as in X-Auth-Token");
  }
  if (std::ranges::count(kStructuralFields, policy::lower_case(text)) > 0) {
    throw Invalid(std::string(text) + " steers the request itself; name a field for credentials");
  }
  return std::string(text);
}

Json print_secret(const Secret& secret, const policy::NetworkPolicy& network) {
  Json item = {{"name", secret.name}, {"to", Json::array()}};
  for (const Rule& rule : network.rules) {
    if (rule.secret == secret.name) item["to"].push_back(rule.text());
  }
  if (!secret.headers.empty()) item["headers"] = secret.headers;
  if (!secret.file.empty()) item["file"] = secret.file;
  if (secret.optional) item["optional"] = true;
  if (secret.exclusive) item["exclusive"] = true;
  return item;
}

}  // namespace

bool is_secret_name(std::string_view name) {
  const auto fits = [](char c) { return policy::is_letter(c) || policy::is_digit(c) || c == '_'; };
  return !name.empty() && name.size() <= kLongestName && !policy::is_digit(name.front()) &&
         std::ranges::all_of(name, fits);
}

std::string add_secret(Layer& layer, std::string_view text, const std::string& origin) {
  std::string name = take_name(text, '@', "NAME@RULE, as in API_KEY@api.example.com");
  add_rules(layer, name, std::string(text), origin);
  layer.secrets.push_back({.name = name, .origin = origin});
  return name;
}

std::string add_secret(Layer& layer, const JsonValue& item, const std::string& origin) {
  if (item.type() != JsonValue::Type::kObject) {
    const std::string& text = item.string();
    return item.placed([&] { return add_secret(layer, text, origin); });
  }
  item.allow_keys({"name", "to", "headers", "file", "optional", "exclusive"});
  Secret secret{.name = item.at("name").string(),
                .optional = item.is_true("optional"),
                .exclusive = item.is_true("exclusive"),
                .origin = origin};
  if (!is_secret_name(secret.name)) {
    item.at("name").fail(R"(is not a variable's name; write it like "API_KEY")");
  }
  if (item.at("to").items().empty()) item.at("to").fail("is empty; a secret needs a rule");
  for (const JsonValue& rule : item.at("to").items()) {
    const std::string& text = rule.string();
    rule.placed([&] { add_rules(layer, secret.name, text, origin); });
  }
  for (const JsonValue& header : item.items_at("headers")) {
    const std::string& text = header.string();
    secret.headers.push_back(header.placed([&] { return checked_field(policy::trimmed(text)); }));
  }
  if (const JsonValue* file = item.find("file")) {
    secret.file = file->string();
    if (secret.file.empty()) file->fail("is empty");
  }
  layer.secrets.push_back(secret);
  return secret.name;
}

void read_secret(Layer& layer, const Written& written) {
  add_secret(layer, written.text, written.origin);
}

// These two say nothing of `optional`, so they leave it as the secret's other mentions have it.
void add_secret_file(Layer& layer, std::string_view text, const std::string& origin) {
  const std::string name = take_name(text, '=', "NAME=PATH");
  layer.secrets.push_back(
      {.name = name, .file = parse_text(std::string(text)), .optional = true, .origin = origin});
}

void add_secret_header(Layer& layer, std::string_view text, const std::string& origin) {
  Secret secret{.name = take_name(text, '=', "NAME=FIELD"), .optional = true, .origin = origin};
  for (const std::string& field : split_at_commas(std::string(text))) {
    secret.headers.push_back(checked_field(field));
  }
  layer.secrets.push_back(std::move(secret));
}

Json print_secrets(const policy::Policy& policy) {
  Json list = Json::array();
  for (const Secret& secret : policy.network.secrets) {
    list.push_back(print_secret(secret, policy.network));
  }
  return list;
}

}  // namespace cordon::config
