#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "cordon/wire/parsed.hpp"

namespace cordon::wire::tls {

/// Record headers included.
inline constexpr std::size_t kMaxHello = std::size_t{64} << 10;

/// The fatal alert "access_denied", as a record.
inline constexpr std::string_view kAccessDenied{"\x15\x03\x03\x00\x02\x02\x31", 7};

struct ClientHello {
  std::optional<std::string> server_name;  ///< As it was sent.
};

/// From the start of a connection, over any number of records. Two server names are invalid.
Parsed<ClientHello> parse_client_hello(std::string_view bytes);

}  // namespace cordon::wire::tls
