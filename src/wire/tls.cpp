#include "cordon/wire/tls.hpp"

#include "cordon/wire/bytes.hpp"

namespace cordon::wire::tls {
namespace {

constexpr char kHandshakeRecord = 22;
constexpr char kClientHello = 1;
constexpr std::uint16_t kServerNameExtension = 0;
constexpr std::uint8_t kHostName = 0;
constexpr std::size_t kVersionAndRandom = 2 + 32;

/// The extension is a list, of which servers would pick different entries: it must hold just one.
std::optional<std::string> parse_server_name(std::string_view extension) {
  Reader outer(extension);
  Reader list(outer.counted(2));
  const auto type = list.number<std::uint8_t>();
  const std::string_view name = list.counted(2);
  if (!list.ok() || type != kHostName || !list.rest().empty() || !outer.rest().empty()) {
    return std::nullopt;
  }
  return std::string(name);
}

std::optional<ClientHello> parse_body(std::string_view body) {
  Reader reader(body);
  reader.take(kVersionAndRandom);
  reader.counted(1);  // Session.
  reader.counted(2);  // Cipher suites.
  reader.counted(1);  // Compression methods.
  Reader extensions(reader.rest().empty() ? std::string_view() : reader.counted(2));
  if (!reader.ok() || !reader.rest().empty()) return std::nullopt;

  ClientHello hello;
  while (!extensions.rest().empty()) {
    const auto type = extensions.number<std::uint16_t>();
    const std::string_view extension = extensions.counted(2);
    if (!extensions.ok()) return std::nullopt;
    if (type != kServerNameExtension) continue;
    if (hello.server_name) return std::nullopt;
    hello.server_name = parse_server_name(extension);
    if (!hello.server_name) return std::nullopt;
  }
  return hello;
}

}  // namespace

Parsed<ClientHello> parse_client_hello(std::string_view bytes) {
  const std::string_view window = bytes.substr(0, kMaxHello);
  Reader records(window);
  std::string handshake;
  while (!records.rest().empty()) {
    if (records.rest().front() != kHandshakeRecord) return {Progress::kInvalid};
    records.take(3);
    const std::string_view fragment = records.counted(2);
    if (!records.ok()) break;
    handshake += fragment;
    if (fragment.empty() || handshake.front() != kClientHello) return {Progress::kInvalid};

    Reader message(std::string_view(handshake).substr(1));
    const std::string_view body = message.counted(3);
    if (!message.ok()) continue;
    std::optional<ClientHello> hello = parse_body(body);
    if (!hello || !message.rest().empty()) return {Progress::kInvalid};
    return {Progress::kDone, std::move(*hello), window.size() - records.rest().size()};
  }
  return {window.size() == kMaxHello ? Progress::kInvalid : Progress::kIncomplete};
}

}  // namespace cordon::wire::tls
