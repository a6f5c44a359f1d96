#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/wire/bytes.hpp"

/// What clients send, spelt out from the RFCs.
namespace cordon::wire::samples {

inline std::string counted(std::string_view bytes, std::size_t width) {
  std::string length;
  append(length, static_cast<std::uint32_t>(bytes.size()));
  return length.substr(length.size() - width) + std::string(bytes);
}

inline std::string extension(std::uint16_t type, std::string_view body) {
  std::string bytes;
  append(bytes, type);
  return bytes + counted(body, 2);
}

inline std::string server_name(std::string_view name) {
  return extension(0, counted('\0' + counted(name, 2), 2));
}

/// A ClientHello, cut into records of at most `record_size` bytes.
inline std::string client_hello(std::string_view extensions, std::size_t record_size = 16384) {
  const std::string body = "\x03\x03" + std::string(32, 'r') + counted("", 1) +
                           counted("\x13\x01", 2) + counted({"\0", 1}, 1) + counted(extensions, 2);
  const std::string message = '\x01' + counted(body, 3);
  std::string records;
  for (std::size_t at = 0; at < message.size(); at += record_size) {
    records += "\x16\x03\x01" + counted(message.substr(at, record_size), 2);
  }
  return records;
}

inline constexpr std::uint16_t kA = 1;
inline constexpr std::uint16_t kPtr = 12;
inline constexpr std::uint16_t kTxt = 16;
inline constexpr std::uint16_t kAaaa = 28;
inline constexpr std::uint16_t kSrv = 33;

inline std::string dns_query(const std::vector<std::string>& labels, std::uint16_t type = kA) {
  std::string packet("\x12\x34\x01\0\0\x01\0\0\0\0\0\0", 12);
  for (const std::string& label : labels) packet += counted(label, 1);
  packet += '\0';
  append(packet, type);
  append<std::uint16_t>(packet, 1);
  return packet;
}

inline std::string socks_connect(std::string_view name, std::uint16_t port) {
  std::string request = std::string("\x05\x01\0\x03", 4) + counted(name, 1);
  append(request, port);
  return request;
}

}  // namespace cordon::wire::samples
