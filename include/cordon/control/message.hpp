#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "cordon/control/frame.hpp"

// The JSON of docs/control.md. Whatever reads it throws Refusal for a wrong type or value.
namespace cordon::control {

using Json = nlohmann::json;

Json parse_message(std::string_view text);
/// A connection's first frame: a message of this version, with "request".
Json parse_request(const Frame& frame);
/// In ASCII. Bytes that aren't UTF-8 become U+FFFD.
std::string text_of(const Json& message);

/// Any bytes, as a value that bytes_of() reads back.
Json from_bytes(std::string_view bytes);
/// A string or {"hex"}, without a NUL. `what` names it in a refusal.
std::string bytes_of(const Json& value, std::string_view what);

/// Null if the field is missing or null.
const Json* find(const Json& message, const char* key);
std::optional<std::string> string_at(const Json& message, const char* key);
std::vector<std::string> strings_at(const Json& message, const char* key);
std::optional<std::uint64_t> number_at(const Json& message, const char* key, std::uint64_t most);
bool is_true(const Json& message, const char* key);

[[noreturn]] void refuse_field(std::string_view key, std::string_view expected);

}  // namespace cordon::control
