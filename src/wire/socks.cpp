#include "cordon/wire/socks.hpp"

#include <arpa/inet.h>

#include <array>

#include "cordon/wire/bytes.hpp"

namespace cordon::wire::socks {
namespace {

constexpr char kVersion = 5;
constexpr char kNoAuthentication = 0;
constexpr char kNoAcceptableMethod = '\xff';
constexpr std::uint8_t kConnect = 1;
constexpr std::uint8_t kIpv4 = 1;
constexpr std::uint8_t kName = 3;
constexpr std::uint8_t kIpv6 = 4;

std::string address_text(int family, std::string_view bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (!bytes.empty()) ::inet_ntop(family, bytes.data(), text.data(), text.size());
  return text.data();
}

template <typename Value>
Parsed<Value> conclude(std::string_view bytes, const Reader& reader, Value value) {
  if (!bytes.empty() && bytes.front() != kVersion) return {Progress::kInvalid};
  if (!reader.ok()) return {Progress::kIncomplete};
  return {Progress::kDone, std::move(value), bytes.size() - reader.rest().size()};
}

}  // namespace

Parsed<Greeting> parse_greeting(std::string_view bytes) {
  Reader reader(bytes);
  reader.take(1);
  const std::string_view methods = reader.counted(1);
  return conclude(bytes, reader, Greeting{methods.find(kNoAuthentication) != methods.npos});
}

std::string encode_choice(const Greeting& greeting) {
  return {kVersion, greeting.offers_no_authentication ? kNoAuthentication : kNoAcceptableMethod};
}

Parsed<Request> parse_request(std::string_view bytes) {
  Reader reader(bytes);
  reader.take(1);
  Request request{.is_connect = reader.number<std::uint8_t>() == kConnect};
  reader.take(1);
  const auto type = reader.number<std::uint8_t>();
  if (type == kIpv4) {
    request.host = address_text(AF_INET, reader.take(sizeof(in_addr)));
  } else if (type == kIpv6) {
    request.host = address_text(AF_INET6, reader.take(sizeof(in6_addr)));
  } else if (type == kName) {
    request.host = reader.counted(1);
  } else if (reader.ok()) {
    return {Progress::kInvalid};
  }
  request.port = reader.number<std::uint16_t>();
  return conclude(bytes, reader, std::move(request));
}

std::string encode_reply(Reply reply) {
  // The bound address is the host's own affair, so it is given as 0.0.0.0:0.
  return {kVersion, static_cast<char>(reply), 0, kIpv4, 0, 0, 0, 0, 0, 0};
}

}  // namespace cordon::wire::socks
