#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cordon/wire/parsed.hpp"

/// The server's side of SOCKS5 (RFC 1928), without authentication.
namespace cordon::wire::socks {

struct Greeting {
  bool offers_no_authentication = false;
};

struct Request {
  bool is_connect = false;
  std::string host;  ///< A name as it was sent, or an address as text.
  std::uint16_t port = 0;
};

enum class Reply : std::uint8_t {
  kSucceeded = 0,
  kGeneralFailure = 1,
  kNotAllowed = 2,
  kHostUnreachable = 4,
  kTimedOut = 6,
  kCommandNotSupported = 7,
};

Parsed<Greeting> parse_greeting(std::string_view bytes);
std::string encode_choice(const Greeting& greeting);
Parsed<Request> parse_request(std::string_view bytes);
std::string encode_reply(Reply reply);

}  // namespace cordon::wire::socks
