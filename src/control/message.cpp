#include "cordon/control/message.hpp"

#include <algorithm>

#include "cordon/policy/text.hpp"

namespace cordon::control {
namespace {

constexpr int kMaxDepth = 16;
/// More arguments than the kernel takes by default. Each costs far more memory than its text.
constexpr int kMaxValues = 300'000;

/// Counted before parsing: the library's callback for this takes quadratic time over objects.
void check_shape(std::string_view text) {
  int depth = 0;
  int values = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if (c == ']' || c == '}') --depth;
    if (c == ',' || c == '[' || c == '{') ++values;
    if (((c == '[' || c == '{') && ++depth > kMaxDepth) || values > kMaxValues) {
      throw Refusal("invalid", "a message may nest " + std::to_string(kMaxDepth) +
                                   " deep and hold " + std::to_string(kMaxValues) + " values");
    }
  }
}

std::optional<std::string> from_hex(std::string_view digits) {
  if (digits.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (; !digits.empty(); digits.remove_prefix(2)) {
    const auto byte = policy::whole_number<unsigned char>(digits.substr(0, 2), 16);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

}  // namespace

Json parse_message(std::string_view text) {
  check_shape(text);
  Json message = Json::parse(text, nullptr, false);
  if (!message.is_object()) throw Refusal("invalid", "a message is one JSON object, in UTF-8");
  return message;
}

Json parse_request(const Frame& frame) {
  if (frame.channel != Channel::kMessage) throw Refusal("invalid", "the first frame is a message");
  Json request = parse_message(frame.payload);
  const Json* version = find(request, "version");
  if (version == nullptr || *version != kVersion) {
    throw Refusal("version", "this sandbox speaks version " + std::to_string(kVersion) +
                                 " of the control protocol; use the cordon that started it");
  }
  if (!string_at(request, "request")) refuse_field("request", "a string");
  return request;
}

std::string text_of(const Json& message) {
  return message.dump(-1, ' ', true, Json::error_handler_t::replace);
}

Json from_bytes(std::string_view bytes) {
  if (std::ranges::all_of(bytes, policy::is_ascii)) return bytes;
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string digits;
  for (const unsigned char byte : bytes) digits += {kDigits[byte >> 4], kDigits[byte & 15]};
  return {{"hex", digits}};
}

std::string bytes_of(const Json& value, std::string_view what) {
  std::optional<std::string> bytes;
  if (value.is_string()) bytes = value.get<std::string>();
  if (const Json* hex = find(value, "hex"); hex != nullptr && hex->is_string()) {
    bytes = from_hex(hex->get_ref<const std::string&>());
  }
  if (!bytes || policy::has(*bytes, '\0')) refuse_field(what, "text without a NUL");
  return std::move(*bytes);
}

const Json* find(const Json& message, const char* key) {
  const auto found = message.find(key);
  return found == message.end() || found->is_null() ? nullptr : &*found;
}

std::optional<std::string> string_at(const Json& message, const char* key) {
  const Json* value = find(message, key);
  if (value == nullptr) return std::nullopt;
  return bytes_of(*value, key);
}

std::vector<std::string> strings_at(const Json& message, const char* key) {
  std::vector<std::string> strings;
  const Json* list = find(message, key);
  if (list == nullptr) return strings;
  if (!list->is_array()) refuse_field(key, "a list");
  for (const Json& item : *list) strings.push_back(bytes_of(item, key));
  return strings;
}

std::optional<std::uint64_t> number_at(const Json& message, const char* key, std::uint64_t most) {
  const Json* value = find(message, key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_number_unsigned() || value->get<std::uint64_t>() > most) {
    refuse_field(key, "a whole number from 0 to " + std::to_string(most));
  }
  return value->get<std::uint64_t>();
}

bool is_true(const Json& message, const char* key) {
  const Json* value = find(message, key);
  if (value != nullptr && !value->is_boolean()) refuse_field(key, "true or false");
  return value != nullptr && value->get<bool>();
}

void refuse_field(std::string_view key, std::string_view expected) {
  throw Refusal("invalid", policy::in_quotes(key) + " takes " + std::string(expected));
}

}  // namespace cordon::control
