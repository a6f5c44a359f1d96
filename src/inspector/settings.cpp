#include "settings.hpp"

#include <cstdint>

#include "cordon/wire/bytes.hpp"

namespace cordon::inspector::settings {
namespace {

void put_count(std::string& bytes, std::size_t count) {
  wire::append(bytes, static_cast<std::uint32_t>(count));
}

void put(std::string& bytes, std::string_view text) {
  put_count(bytes, text.size());
  bytes += text;
}

std::string text_from(wire::Reader& reader) { return std::string(reader.counted(4)); }

std::uint32_t count_from(wire::Reader& reader) { return reader.number<std::uint32_t>(); }

}  // namespace

std::string pack(const policy::NetworkPolicy& network) {
  std::string bytes;
  put_count(bytes, static_cast<std::size_t>(network.mode));
  put_count(bytes, network.learns_paths ? 1 : 0);
  put(bytes, network.synthetic_range.text());
  put_count(bytes, network.rules.size());
  for (const policy::Rule& rule : network.rules) {
    put_count(bytes, static_cast<std::size_t>(rule.kind));
    put(bytes, rule.secret);
    put(bytes, rule.text());
  }
  put_count(bytes, network.secrets.size());
  for (const policy::Secret& secret : network.secrets) {
    put(bytes, secret.name);
    put_count(bytes, secret.exclusive ? 1 : 0);
    put_count(bytes, secret.headers.size());
    for (const std::string& header : secret.headers) put(bytes, header);
  }
  return bytes;
}

policy::NetworkPolicy unpack_policy(std::string_view bytes) {
  wire::Reader reader(bytes);
  policy::NetworkPolicy network;
  network.mode = static_cast<policy::NetworkMode>(count_from(reader));
  network.learns_paths = count_from(reader) != 0;
  network.synthetic_range = policy::Prefix::parse(text_from(reader)).value();
  network.rules.resize(count_from(reader));
  for (policy::Rule& rule : network.rules) {
    const auto kind = static_cast<policy::RuleKind>(count_from(reader));
    const std::string secret = text_from(reader);
    const std::string text = text_from(reader);
    rule = secret.empty() ? policy::Rule::parse(text, kind)
                          : policy::Rule::parse_for_secret(text, secret);
    rule.kind = kind;
  }
  network.secrets.resize(count_from(reader));
  for (policy::Secret& secret : network.secrets) {
    secret.name = text_from(reader);
    secret.exclusive = count_from(reader) != 0;
    secret.headers.resize(count_from(reader));
    for (std::string& header : secret.headers) header = text_from(reader);
  }
  return network;
}

std::string pack(const Secret& secret) {
  std::string bytes;
  for (const std::string* text : {&secret.name, &secret.placeholder, &secret.value})
    put(bytes, *text);
  return bytes;
}

Secret unpack_secret(std::string_view bytes) {
  wire::Reader reader(bytes);
  return {text_from(reader), text_from(reader), text_from(reader)};
}

}  // namespace cordon::inspector::settings
